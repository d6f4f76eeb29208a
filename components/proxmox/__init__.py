"""Virtual machines on Proxmox VE."""
