"""Checks of a stack with several sites."""

from collections.abc import Iterator
from ipaddress import IPv4Network
from itertools import combinations

from ... import sites
from ..errors import Problem
from ..nodes import Node
from ..stack import StackConfig
from .cluster import is_address
from .lan import is_on_lan
from .registry import ROSTER, SITE, reads


@reads(*ROSTER, *SITE)
def shape(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    founding = config.founding_site
    for name, pool in config.pools.items():
        path, site = f"pools.{name}", config.site_of(pool)
        if is_on_lan(config) and site != founding:
            found = f"{site} would be a second site, and links between sites need a cloud's gateway to meet at"
            yield Problem(f"{path}.site", f"{found}. Remove it: all the machines must then share a network")
        elif pool.hosts and site == founding and not is_on_lan(config):
            remedy = "Give the pool a `site`, which is any name for their own network, or use `count`"
            yield Problem(f"{path}.hosts", f"can't reach {founding.title()}'s private network. {remedy}")
        elif site != founding and pool.role == "control-plane":
            found = f"would put control planes at {site}, and etcd would then depend on the link to {founding}"
            yield Problem(f"{path}.site", f"{found}. Keep them at {founding}")
        elif site != founding and pool.ingress:
            yield Problem(
                f"{path}.ingress", f"can't be on at {site}, as the balancer reaches only {founding}. Remove it"
            )
    for kind in sites.kinds():
        if kind.makes_machines and kind.is_used(config) and kind.name not in map(config.site_of, config.pools.values()):
            yield Problem(kind.name, f"has no pool. Give one `site: {kind.name}`, or remove the block")
    if config.remote_sites and config.kubernetes.cni != "flannel":
        yield Problem(
            "kubernetes.cni", "must be flannel with several sites, as only its packets are fitted to the links"
        )


def networks(config: StackConfig, nodes: list[Node]) -> Iterator[tuple[str, str, IPv4Network]]:
    """Each known network's site, setting and range."""
    for kind in (kind for kind in sites.kinds() if kind.is_used(config)):
        yield from ((kind.name, path, cidr) for path, cidr in kind.networks(config).items())
    for node in (node for node in nodes if node.site != config.founding_site):
        if node.pool.first_address:
            yield node.site, f"{node.path}.firstAddress", node.pool.first_address.network
        elif is_address(node.address):
            yield node.site, f"{node.path}.address", IPv4Network(str(node.address))


@reads(*ROSTER, *SITE, "pools.*.firstAddress", *sites.FOLDERS)
def overlapping_sites(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    known = dict.fromkeys(networks(config, nodes)) if config.remote_sites else {}
    for (site, path, cidr), (other_site, other_path, other) in combinations(known, 2):
        if site != other_site and cidr.overlaps(other):
            found = f"{other} at {other_site} overlaps {path} ({cidr}) at {site}"
            yield Problem(other_path, f"{found}. Sites need networks that are apart")
