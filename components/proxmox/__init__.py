"""Virtual machines on Proxmox VE."""

from .machines import VirtualMachines

__all__ = ["VirtualMachines"]
