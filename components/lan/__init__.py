"""What the sites on a LAN share: the virtual addresses before their machines."""
