"""What the stand-in sells.

The prices are Hetzner's for Europe since 2026-06-15, before VAT, as mixxor/eu-cloud-prices lists them. Those of the
American types, the larger balancers and a floating IP are estimates. Here a type costs the same in every location.
"""

from collections.abc import Iterable
from typing import NamedTuple

ZONES = {
    "fsn1": "eu-central",
    "nbg1": "eu-central",
    "hel1": "eu-central",
    "ash": "us-east",
    "hil": "us-west",
    "sin": "ap-southeast",
}
IMAGES = ("debian-12", "debian-13", "ubuntu-22.04", "ubuntu-24.04", "ubuntu-26.04", "fedora-43", "fedora-44")

_EUROPE = ("fsn1", "nbg1", "hel1")


class ServerType(NamedTuple):
    cores: int
    gigabytes: int
    euros: float
    locations: tuple[str, ...]


SERVER_TYPES = {
    "cx23": ServerType(2, 4, 5.49, _EUROPE),
    "cx33": ServerType(4, 8, 8.49, _EUROPE),
    "cx43": ServerType(8, 16, 15.99, _EUROPE),
    "cx53": ServerType(16, 32, 29.49, _EUROPE),
    "cax11": ServerType(2, 4, 5.99, _EUROPE),
    "cax21": ServerType(4, 8, 10.49, _EUROPE),
    "cax31": ServerType(8, 16, 20.99, _EUROPE),
    "cax41": ServerType(16, 32, 40.99, _EUROPE),
    "cpx11": ServerType(2, 2, 17, ("ash", "hil")),
    "cpx21": ServerType(3, 4, 32, ("ash", "hil")),
    "cpx31": ServerType(4, 8, 62, ("ash", "hil")),
    "cpx41": ServerType(8, 16, 120, ("ash", "hil")),
    "cpx51": ServerType(16, 32, 238, ("ash", "hil")),
    "cpx12": ServerType(1, 2, 11.49, (*_EUROPE, "sin")),
    "cpx22": ServerType(2, 4, 19.49, (*_EUROPE, "sin")),
    "cpx32": ServerType(4, 8, 35.49, (*_EUROPE, "sin")),
    "cpx42": ServerType(8, 16, 69.49, (*_EUROPE, "sin")),
    "cpx52": ServerType(12, 24, 100.49, (*_EUROPE, "sin")),
    "cpx62": ServerType(16, 32, 129.99, (*_EUROPE, "sin")),
    "ccx13": ServerType(2, 8, 42.99, tuple(ZONES)),
    "ccx23": ServerType(4, 16, 85.99, tuple(ZONES)),
    "ccx33": ServerType(8, 32, 138.49, tuple(ZONES)),
    "ccx43": ServerType(16, 64, 275.99, tuple(ZONES)),
    "ccx53": ServerType(32, 128, 533.49, tuple(ZONES)),
    "ccx63": ServerType(48, 192, 853.49, tuple(ZONES)),
}


def architecture(server_type: str) -> str:
    return "arm" if server_type.startswith("cax") else "x86"


def type_id(server_type: str) -> int:
    return [*SERVER_TYPES].index(server_type) + 1


def image_id(image: str, chip: str) -> int:
    """Each architecture has its own image of a name."""
    return IMAGES.index(image) * 2 + (2 if chip == "arm" else 1)


def is_among(entries: Iterable[str], server_type: str, location: str) -> bool:
    """An entry is a type, a location, or both, as in `cpx22 fsn1`."""
    return any({*entry.split()} <= {server_type, location} for entry in entries)


def disk(server_type: str) -> int:
    return SERVER_TYPES[server_type].gigabytes * 20


class BalancerType(NamedTuple):
    services: int
    targets: int
    certificates: int
    euros: float


BALANCER_TYPES = {
    "lb11": BalancerType(5, 25, 10, 7.49),
    "lb21": BalancerType(15, 75, 25, 21),
    "lb31": BalancerType(30, 150, 50, 43),
}
PRIMARY_IP_EUROS = 0.5
FLOATING_IP_EUROS = 3
VOLUME_EUROS = 0.0572  # for a GB
