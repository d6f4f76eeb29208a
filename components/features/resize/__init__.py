"""`maintenance.resize`: changes a machine's size at its cloud."""
