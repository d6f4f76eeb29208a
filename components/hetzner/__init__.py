"""The site on Hetzner Cloud."""

from .balancers import ApiBalancer, IngressBalancer
from .dns import DnsRecords
from .gateway import Gateway
from .network import PrivateNetwork
from .servers import Servers
from .site import HetznerSite

__all__ = ["ApiBalancer", "DnsRecords", "Gateway", "HetznerSite", "IngressBalancer", "PrivateNetwork", "Servers"]
