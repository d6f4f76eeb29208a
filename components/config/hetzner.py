"""The `hetzner` block, and what Keelyard knows of Hetzner's offer without asking."""

import re
from ipaddress import IPv4Network
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from .addresses import Address, Domain, Network, Range
from .block import Block
from .errors import show
from .values import Many, Switch, Text, matching, one_of, text

NETWORK_ZONES = {
    "fsn1": "eu-central",
    "nbg1": "eu-central",
    "hel1": "eu-central",
    "ash": "us-east",
    "hil": "us-west",
    "sin": "ap-southeast",
}
AMERICAN = ("ash", "hil")
BALANCER_TARGETS = {"lb11": 25, "lb21": 75, "lb31": 150}
MOST_NODES = 97  # a network takes 100 attachments; the gateway and the balancers are three
PLACEMENT_GROUP_SIZE = 10

_RETIRED = {
    **dict.fromkeys(("cx11", "cx21", "cx22"), "cpx22"),
    **dict.fromkeys(("cx31", "cx32"), "cpx32"),
    **dict.fromkeys(("cx41", "cx42"), "cpx42"),
    **dict.fromkeys(("cx51", "cx52"), "cpx62"),
    **{f"ccx{size}{generation}": f"ccx{size}3" for size in range(1, 7) for generation in (1, 2)},
}
_RETIRED_IMAGES = ("debian-10", "debian-11", "ubuntu-18.04", "ubuntu-20.04")
_PRIVATE_RANGES = [IPv4Network(cidr) for cidr in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")]


def _server_type(value: Any) -> str:
    name = matching(r"c[a-z]{1,3}\d{2,3}", "a server type, such as cpx22", lower=True)(value)
    if name in _RETIRED:
        raise ValueError(f"Hetzner has retired {name}. Use a current type, such as {_RETIRED[name]}")
    return name


def type_unsold_in(location: str, server_type: str) -> str | None:
    """Why a type can't be had in a location, if that is known."""
    old_shared = bool(re.fullmatch(r"cpx\d1", server_type))
    if old_shared and location not in AMERICAN:
        return f"Hetzner has retired {server_type} in {location}. Use {server_type[:-1]}2"
    if location in AMERICAN and re.fullmatch(r"cpx\d2|ca?x\d+", server_type):
        return f"{server_type} is not sold in {location}. Use one of cpx11 to cpx51, or a ccx type"
    if location == "sin" and re.fullmatch(r"ca?x\d+", server_type):
        return f"{server_type} is not sold in sin. Use a cpx or ccx type, such as cpx22"
    return None


def image_name(value: Any) -> str:
    name = text(value).lower()
    if name in _RETIRED_IMAGES or not re.fullmatch(r"(debian|ubuntu)-[\d.]+|\d+", name):
        raise ValueError(f"{show(name)} is not supported. Use debian-13, ubuntu-24.04, ubuntu-26.04 or a snapshot's id")
    return name


def _not_empty(ranges: tuple[str, ...]) -> tuple[str, ...]:
    if not ranges:
        raise ValueError("is empty, so nobody could reach the cluster. Add the public address that runs Pulumi")
    return tuple(sorted(ranges))


def _private_sixteen(cidr: IPv4Network) -> IPv4Network:
    if cidr.prefixlen != 16 or not any(cidr.subnet_of(private) for private in _PRIVATE_RANGES):
        raise ValueError(f"{cidr} is not a private /16. Use one such as 10.0.0.0/16")
    return cidr


ServerType = Annotated[str, BeforeValidator(_server_type)]


class Hetzner(Block):
    location: Annotated[str, Field(json_schema_extra={"examples": [*NETWORK_ZONES]}), one_of(*NETWORK_ZONES)] = "fsn1"
    """fsn1, nbg1, hel1, ash, hil or sin. It can't change."""
    admin_cidrs: Annotated[Many[Range], AfterValidator(_not_empty)]
    """Who may reach SSH and the API. It must hold the address that runs Pulumi."""
    domain: Domain | None = None
    """Gets a certificate, HTTPS, and records for itself and `*`. Without one, ports 80 and 443 pass through."""
    zone: Domain | None = None
    """The existing zone at Hetzner DNS that holds the domain. By default it is looked up."""
    certificate: Text | None = None
    """The name or id of an existing certificate, to use instead of issuing one."""
    dns_records: Switch = True
    """Set to false to point the domain at `ingressAddress` yourself."""
    image: Annotated[str, BeforeValidator(image_name)] = "debian-13"
    """The image of the gateway, and of pools that name none."""
    gateway_type: ServerType | None = None
    """The gateway's server type. By default cpx12, or cpx11 in America."""
    balancer_type: Annotated[str, one_of(*BALANCER_TARGETS)] = "lb11"
    """The ingress balancer's type: lb11, lb21 or lb31."""
    network_cidr: Annotated[Network, AfterValidator(_private_sixteen)] = IPv4Network("10.0.0.0/16")
    """The private network, a /16. It can't change."""
    nameservers: Many[Address] = ()
    """The nodes' resolvers. By default Hetzner's own."""

    @property
    def gateway_server_type(self) -> str:
        return self.gateway_type or ("cpx11" if self.location in AMERICAN else "cpx12")

    @property
    def default_server_type(self) -> str:
        return "cpx21" if self.location in AMERICAN else "cpx22"

    @property
    def edge_subnet(self) -> IPv4Network:
        """Holds the gateway and the balancers."""
        return next(self.network_cidr.subnets(new_prefix=24))

    @property
    def node_subnet(self) -> IPv4Network:
        """The upper half, which leaves the rest for the user's own subnets."""
        return list(self.network_cidr.subnets())[1]
