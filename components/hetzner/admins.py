"""Warns of an `adminCidrs` that lets nobody in, or too many."""

from collections.abc import Iterator, Sequence
from ipaddress import IPv4Network, IPv6Network, collapse_addresses, ip_network

from .settings import PRIVATE_RANGES

_NEVER_PUBLIC = [*PRIVATE_RANGES, *map(IPv4Network, ("100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16"))]
_EXAMPLES = IPv4Network("203.0.113.0/24")  # RFC 5737
_MORE_THAN_A_COMPANY = 2**16
_WORLD = 2**24  # as many addresses as a /8
_WORLD_IN_IPV6 = 2**112  # a /16
_NARROW = "List only the addresses of your admins and of what runs Pulumi"


def _is_private(cidr: IPv4Network) -> bool:
    return any(cidr.subnet_of(private) for private in _NEVER_PUBLIC)


def warnings(ranges: Sequence[str]) -> Iterator[str]:
    """Names the ranges that let nobody in, and says when all of them together let in far too many."""
    networks = [ip_network(cidr) for cidr in ranges]
    ipv4 = [cidr for cidr in networks if isinstance(cidr, IPv4Network)]
    ipv6 = [cidr for cidr in networks if isinstance(cidr, IPv6Network)]
    for cidr in ipv4:
        if _is_private(cidr):
            remedy = "The gateway sees the public address that your network goes out by"
            yield f"hetzner.adminCidrs: {cidr} is private, so it lets nobody in. {remedy}."
        elif cidr.subnet_of(_EXAMPLES):
            yield f"hetzner.adminCidrs: {cidr} is the examples' address. On a real account, use your own."

    admitted = sum(cidr.num_addresses for cidr in collapse_addresses(one for one in ipv4 if not _is_private(one)))
    if admitted > _MORE_THAN_A_COMPANY:
        whom = "the world" if admitted >= _WORLD else "a large part of the internet"
        yield f"hetzner.adminCidrs: SSH and the API are open to {whom}: {admitted:,} addresses. {_NARROW}."
    elif sum(cidr.num_addresses for cidr in collapse_addresses(ipv6)) >= _WORLD_IN_IPV6:
        found = "SSH and the API are open to the world over IPv6, if the gateway is ever given such an address"
        yield f"hetzner.adminCidrs: {found}. {_NARROW}."
