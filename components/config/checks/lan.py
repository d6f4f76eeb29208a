"""Checks of a stack whose machines are on the user's own network."""

from collections.abc import Iterator, Sequence
from ipaddress import IPv4Network

from .. import sites
from ..errors import Problem
from ..nodes import Node
from ..stack import StackConfig
from .cluster import is_address, overlaps
from .registry import RANGES, SITE, reads

TUNNEL_PORT = 51825  # between public hosts. A hub or the user's own VPN may have WireGuard's usual one
PRIVATE_RANGES = [IPv4Network(net) for net in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10")]


def is_on_lan(config: StackConfig) -> bool:
    """Whether the founding site is."""
    return config.founding_site != config.cloud_site and any(kind.is_used(config) for kind in sites.kinds())


@reads(*SITE, "apiEndpoint", "ingress.virtualIp", "pools.*.firstAddress")
def endpoints(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if config.join or not is_on_lan(config):
        return
    api, ingress = config.api_endpoint, config.ingress
    if bool(api.virtual_ip) == bool(api.host) and (api.host or not config.adopt):  # its report names the endpoint
        yield Problem("apiEndpoint", "needs one of virtualIp (a free address on the LAN) and host (your own balancer)")
    if api.virtual_ip and api.port != 6443:
        yield Problem("apiEndpoint.port", "is always 6443 with a virtualIp. Remove it")
    if ingress.virtual_ip and ingress.controller == "none":
        yield Problem("ingress.virtualIp", "has nothing to point at while ingress.controller is none. Remove one")
    taken = {node.address: node.name for node in nodes}
    nodes = [node for node in nodes if node.site == config.founding_site]
    for path, address, holders in (
        ("apiEndpoint.virtualIp", api.virtual_ip, [node for node in nodes if node.is_control_plane]),
        ("ingress.virtualIp", ingress.virtual_ip, [node for node in nodes if node.serves_ingress]),
    ):
        if address and taken.setdefault(str(address), path) != path:
            yield Problem(path, f"{address} is the address of {taken[str(address)]}. Use a free one")
        for node in holders:
            if (
                address
                and (first := node.pool.first_address)
                and address not in first.network
                and first.network.prefixlen < 32
            ):
                yield Problem(path, f"{address} is outside {first.network}, the network of {node.path}. Use one inside")


def node_networks(config: StackConfig, nodes: list[Node]) -> Iterator[tuple[str, str, IPv4Network]]:
    """The site, setting and range of each node outside the cloud, where the file gives an address."""
    for node in (node for node in nodes if node.site != config.cloud_site):
        if node.pool.first_address:
            yield node.site, f"{node.path}.firstAddress", node.pool.first_address.network
        elif is_address(node.address):
            yield node.site, f"{node.path}.address", IPv4Network(str(node.address))


@reads(*RANGES, *SITE)
def ranges(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    return overlaps(config, {path: cidr for _, path, cidr in node_networks(config, nodes)})


def is_private(cidr: IPv4Network) -> bool:
    return any(cidr.subnet_of(private) for private in PRIVATE_RANGES)


def has_public_address(node: Node) -> bool:
    return is_address(node.address) and not is_private(IPv4Network(str(node.address)))


def may_be_public(node: Node) -> bool:
    """The address of a host that is given by name is known only after the first login."""
    return has_public_address(node) or bool(node.host and not is_address(node.address))


def warnings(nodes: Sequence[Node]) -> Iterator[str]:
    """Only warnings, as a LAN may have public addresses. A name is not looked up, so a preview needs no DNS."""
    for site in sorted({node.site for node in nodes}):
        yield from _on_one_network([node for node in nodes if node.site == site])


def _on_one_network(nodes: Sequence[Node]) -> Iterator[str]:
    known = [node for node in nodes if is_address(node.address) or not node.host]
    public = [node for node in nodes if node.host and has_public_address(node)]
    private = [node for node in known if not has_public_address(node)]
    if public and private:
        found = f"{public[0].path} has the public address {public[0].address}, and {private[0].name} a private one"
        yield f"{found}. They can't reach each other unless you route that. Otherwise, give the host's pool a `site`."
