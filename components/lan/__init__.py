"""The site on a LAN: Proxmox's VMs, existing hosts or both, behind virtual addresses."""

from .site import LanSite

__all__ = ["LanSite"]
