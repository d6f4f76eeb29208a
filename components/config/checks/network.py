"""Checks of the networks: a LAN's addresses, and the links between sites."""

from collections.abc import Iterator, Sequence
from ipaddress import IPv4Network
from itertools import combinations

from .. import sites
from ..addresses import is_address
from ..errors import Problem, nearest
from ..nodes import Node, has_public_address
from ..stack import StackConfig
from .check import RANGES, ROSTER, SITE, reads
from .cluster import overlaps

_JOINED = "wireguard.joinedNetworks"


def is_on_lan(config: StackConfig) -> bool:
    """Says whether the founding site is on the user's own network."""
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
        if not address:
            continue
        if taken.setdefault(str(address), path) != path:
            yield Problem(path, f"{address} is the address of {taken[str(address)]}. Use a free one")
        for node in holders:
            first = node.pool.first_address
            if first and address not in first.network and first.network.prefixlen < 32:
                yield Problem(path, f"{address} is outside {first.network}, the network of {node.path}. Use one inside")


def _node_networks(config: StackConfig, nodes: list[Node]) -> Iterator[tuple[str, str, IPv4Network]]:
    """Yields the site, setting and range of each node outside the cloud, where the file gives an address."""
    for node in (node for node in nodes if node.site != config.cloud_site):
        if node.pool.first_address:
            yield node.site, f"{node.path}.firstAddress", node.pool.first_address.network
        elif is_address(node.address):
            yield node.site, f"{node.path}.address", IPv4Network(str(node.address))


@reads(*RANGES, *SITE)
def ranges(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    return overlaps(config, {path: cidr for _, path, cidr in _node_networks(config, nodes)})


def warnings(nodes: Sequence[Node]) -> Iterator[str]:
    """Warns of public and private addresses at one site. A name is not looked up, so a preview needs no DNS."""
    for site in sorted({node.site for node in nodes}):
        known = [node for node in nodes if node.site == site and (is_address(node.address) or not node.host)]
        public = [node for node in known if node.host and has_public_address(node)]
        private = [node for node in known if not has_public_address(node)]
        if public and private:  # it is no mistake for sure, as a LAN may have public addresses
            found = f"{public[0].path} has the public address {public[0].address}, and {private[0].name} a private one"
            remedy = "Otherwise, give the host's pool a `site`"
            yield f"{found}. They can't reach each other unless you route that. {remedy}."


@reads(*ROSTER, *SITE, "pools.*.ingress")
def pools(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    founding, cloud, join = config.founding_site, config.cloud_site, config.join
    for name, pool in config.pools.items():
        path, site = f"pools.{name}", config.site_of(pool)
        is_remote = site != founding or bool(join and join.site)
        if join and site != founding:
            yield Problem(f"{path}.site", "would be a second site of a joined stack. Name its one network in join.site")
        elif pool.hosts and cloud and site == cloud:
            remedy = "Give the pool a `site`, which is any name for their own network, or use `count`"
            yield Problem(f"{path}.hosts", f"can't reach {cloud.title()}'s private network. {remedy}")
        elif pool.role == "control-plane" and is_remote and not pool.remote_control_plane:
            found = "would put control planes at another site than the first, so a slow link would slow every write"
            yield Problem(path, f"{found}. Keep them together, or set `remoteControlPlane: true` on this pool")
        elif pool.remote_control_plane and not (pool.role == "control-plane" and is_remote):
            yield Problem(f"{path}.remoteControlPlane", "is only for control planes at another site. Remove it")
        elif pool.ingress and config.ingress_site == cloud and site != cloud:
            yield Problem(f"{path}.ingress", f"can't be on at {site}, as the balancer reaches only {cloud}. Remove it")
    unnamed = [node for node in nodes if node.is_control_plane and node.host and not node.pool.site]
    is_named_elsewhere = any(pool.site == founding for pool in config.pools.values())
    if unnamed and is_named_elsewhere and not join and founding not in ("hosts", cloud):
        found = f"is missing, so it is not clear whether these hosts are on the network of {founding}"
        remedy = f"Write `site: {founding}` if they are, and any other name if they are not"
        yield Problem(f"pools.{unnamed[0].pool_name}.site", f"{found}. {remedy}")
    control_planes = {node.site for node in nodes if node.is_control_plane}
    if control_planes and founding not in control_planes:
        yield Problem("pools", f"{founding} has the API's endpoint, and no control plane. Keep one there")


@reads(*ROSTER, *SITE, "wireguard", "kubernetes.cni", "allowJoin")
def links(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    wireguard, cloud = config.wireguard, config.cloud_site
    names = [node.name for node in nodes]
    used = {config.site_of(pool) for pool in config.pools.values()}
    if cloud and config.remote_sites:  # it may be just the hub
        used.add(cloud)
    for kind in (kind for kind in sites.kinds() if kind.makes_machines and kind.is_used(config)):
        if kind.name not in used and (cloud or config.remote_sites):
            yield Problem(kind.name, f"has no pool. Give one `site: {kind.name}`, or remove the block")
    if config.join:
        return
    if wireguard.joined_networks and not config.allow_join:
        yield Problem(_JOINED, "has no use without `allowJoin: true`. Set that, or remove this")
    if cloud in wireguard.joined_networks:
        yield Problem(f"{_JOINED}.{cloud}", "needs no entry, as its whole private network is linked. Remove it")
    if wireguard.hub_address and not wireguard.hub:
        yield Problem("wireguard.hubAddress", "has no use without wireguard.hub. Add that, or remove this")
    if wireguard.hub and cloud:
        yield Problem("wireguard.hub", f"is not needed, as {cloud.title()}'s gateway is the hub. Remove it")
    elif not config.remote_sites:
        return
    elif not wireguard.hub and not cloud:
        found = f"is missing, and the links between {config.founding_site} and {config.remote_sites[0]} meet there"
        yield Problem("wireguard.hub", f"{found}. Name a node that the other sites can reach, or add a `hetzner` block")
    elif wireguard.hub and wireguard.hub not in names:
        remedy = f"Try {guess}" if (guess := nearest(wireguard.hub, names)) else f"Name one such as {names[-1]}"
        yield Problem("wireguard.hub", f"{wireguard.hub} is no node of this stack. {remedy}")
    if config.remote_sites and config.kubernetes.cni != "flannel":
        reason = "as only its packets are fitted to the links"
        yield Problem("kubernetes.cni", f"must be flannel with several sites, {reason}")


def _networks(config: StackConfig, nodes: list[Node]) -> Iterator[tuple[str, str, IPv4Network]]:
    """Yields each known network's site, setting and range."""
    for kind in (kind for kind in sites.kinds() if kind.is_used(config)):
        yield from ((kind.name, path, cidr) for path, cidr in kind.networks(config).items())
    yield from _node_networks(config, nodes)
    api = config.api_endpoint
    for path, address in {"apiEndpoint.virtualIp": api.virtual_ip, "apiEndpoint.host": api.host}.items():
        if is_address(str(address)) and config.founding_site != config.cloud_site:
            yield config.founding_site, path, IPv4Network(str(address))
    for site, ranges in config.wireguard.joined_networks.items():
        yield from ((site, f"{_JOINED}.{site}", cidr) for cidr in ranges)


@reads(*ROSTER, *SITE, *RANGES, "pools.*.firstAddress", "apiEndpoint", "wireguard", *sites.FOLDERS)
def overlapping_sites(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    known = dict.fromkeys(_networks(config, nodes)) if config.remote_sites else {}
    reported = set()
    for (site, path, cidr), (other_site, other_path, other) in combinations(known, 2):
        if site != other_site and cidr.overlaps(other) and other_path not in reported:
            reported.add(other_path)
            found = f"{other} at {other_site} overlaps {path} ({cidr}) at {site}"
            yield Problem(other_path, f"{found}. Sites need networks that are apart")
    for _, path, cidr in known:
        if path.startswith(_JOINED):
            yield from overlaps(config, {path: cidr})
