"""The site on Hetzner Cloud."""

from typing import TYPE_CHECKING

from ..lazy import exports

if TYPE_CHECKING:
    from .dns import DnsRecords

__all__ = ["DnsRecords"]
__getattr__ = exports(__name__, __all__, "dns")
