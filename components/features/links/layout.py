"""Which addresses are at which site."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network
from itertools import combinations
from typing import Any

from pulumi import Input

from ...config.addresses import is_private
from ...failure import Failure


@dataclass(frozen=True)
class Layout:
    """What every machine must know of the links. It is in the `join` output, so fields are only ever added."""

    edits: int
    founding_site: str
    hub_site: str  # empty once there is only one site again
    hub_address: Input[str]
    hub_address_nearby: Input[str]  # for the nodes of its own site
    hub_key: Input[str]
    mtu: int
    rotation: int
    ranges: Sequence[Sequence[Any]]  # each is a site, and a range of its nodes
    api_servers: Sequence[Input[str]]  # none if the endpoint is a balancer that every site reaches


def routes_from(here: str, ranges: Sequence[Sequence[str]]) -> Iterator[str]:
    """Yields names and texts for peers.sh. Near is a public address that pods' traffic may go to without the tunnel."""
    for site, cidr in ranges:
        if site != here or not is_private(IPv4Network(cidr)):
            yield from (cidr.replace("/", "-"), f"# {'Near' if site == here else 'Route'} {cidr}")


def refuse_overlap(ranges: Sequence[Sequence[str]]) -> None:
    """The preview can't see an address that DHCP or a name gives."""
    known = [(site, IPv4Network(cidr)) for site, cidr in ranges]
    for (site, cidr), (other_site, other) in combinations(known, 2):
        if site != other_site and cidr.overlaps(other):
            found = f"{other} at {other_site} overlaps {cidr} at {site}, so no link was changed"
            raise Failure(f"{found}. Sites need networks that are apart: take the new site out, and give it another.")
