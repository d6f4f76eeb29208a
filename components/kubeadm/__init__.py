"""Runs kubeadm on a site's machines. It knows nothing of where they came from."""

from typing import TYPE_CHECKING

from ..lazy import exports

if TYPE_CHECKING:
    from .component import Kubeadm

__all__ = ["Kubeadm"]
__getattr__ = exports(__name__, __all__, "component")
