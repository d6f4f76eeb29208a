"""The nodes that a stack file asks for. Nothing about a node depends on its pool's place in the file."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network

from . import sites
from .addresses import is_address, is_private
from .pools import CONTROL_PLANE_TAINT, ListedHost, Pool, Taint
from .stack import StackConfig

MOST_NODES = 500
CONTROL_PLANE_COUNTS = (1, 3, 5)


@dataclass(frozen=True)
class Node:
    name: str
    pool_name: str
    number: str  # the last part of its name: its number, or an existing host's name
    pool: Pool
    address: str | None  # None until DHCP gives one
    vm_id: int | None
    serves_ingress: bool
    taints: tuple[Taint, ...]
    site: str = ""

    @property
    def is_control_plane(self) -> bool:
        return self.pool.role == "control-plane"

    @property
    def host(self) -> ListedHost | None:
        return (self.pool.hosts or {}).get(self.number)

    @property
    def path(self) -> str:
        return f"pools.{self.pool_name}" + (f".hosts.{self.number}" if self.host else "")

    @property
    def how_to_reset(self) -> str:
        """Says how to reset an existing host. A control plane needs a stand-in, or their number would be even."""
        leave = "put another host in its place" if self.is_control_plane else "take it out of the file"
        return f"{leave} in one run, and put it back under the same name in the next"


def has_public_address(node: Node) -> bool:
    return is_address(node.address) and not is_private(IPv4Network(str(node.address)))


def may_be_public(node: Node) -> bool:
    """Counts a host that is given by name too, as its address is known only after the first login."""
    return has_public_address(node) or bool(node.host and not is_address(node.address))


def slot(text: str, slots: int) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:4]) % slots


def _place(config: StackConfig, pool_name: str, number: str) -> tuple[str | None, int | None]:
    """Returns the node's address and VM id, where they are known beforehand."""
    pool = config.pools[pool_name]
    site = next((kind for kind in sites.kinds() if kind.has(config, pool)), None)
    address = site.address(config, pool_name, number) if site else None
    vm_id = site.vm_id(config, pool_name, number) if site else None
    if pool.talos and pool.hosts and (static := pool.hosts[number].static_address):
        address = str(static.ip)
    if pool.first_address and not pool.hosts:
        address = str(IPv4Address((int(pool.first_address.ip) + int(number) - 1) % 2**32))
    return address, vm_id


def serves_ingress(config: StackConfig, pool: Pool) -> bool:
    if config.ingress.controller == "none" or pool.talos:
        return False
    if pool.ingress is not None or config.join:
        return bool(pool.ingress)
    if config.site_of(pool) != config.ingress_site:
        return False
    here = (other for other in config.pools.values() if config.site_of(other) == config.ingress_site)
    workers = (other for other in here if other.role == "worker" and other.numbers and not other.talos)
    return pool.role == "worker" or all(other.ingress is False for other in workers)


def plan_nodes(config: StackConfig) -> list[Node]:
    """Lists the control planes first, and then goes by pool and number."""
    has_workers = bool(config.join) or any(pool.role == "worker" and pool.numbers for pool in config.pools.values())
    schedules = config.kubernetes.schedule_on_control_planes
    # An autoscaled pool may be empty, so it counts only where the file asks for the taint.
    reserves_control_planes = (has_workers and not schedules) or (config.autoscales and schedules is False)
    nodes = []
    for pool_name, pool in sorted(config.pools.items(), key=lambda entry: (entry[1].role, entry[0])):
        taints = pool.taints
        if pool.role == "control-plane" and reserves_control_planes:
            taints = (CONTROL_PLANE_TAINT, *taints)
        serves = serves_ingress(config, pool)
        for number in pool.numbers:
            address, vm_id = _place(config, pool_name, number)
            own_name = pool.hosts[number].node_name if pool.hosts else None
            name = own_name or f"{config.name}-{pool_name}-{number}"
            nodes.append(Node(name, pool_name, number, pool, address, vm_id, serves, taints, config.site_of(pool)))
    return nodes


def emptiest(nodes: Sequence[Node], choices: Mapping[str, Sequence[str]], made: Mapping[str, str]) -> dict[str, str]:
    """Spreads the nodes over their pools' `choices`. All control planes count together, as they are one etcd."""
    places = {node.name: made[node.name] for node in nodes if node.name in made}
    # Those that have one choice go first, so that the others can make way.
    for node in sorted(nodes, key=lambda node: len(choices[node.pool_name])):
        peers = (n for n in nodes if (n.is_control_plane if node.is_control_plane else n.pool_name == node.pool_name))
        counts = Counter(places.get(peer.name) for peer in peers)
        places.setdefault(node.name, min(choices[node.pool_name], key=counts.__getitem__))
    return places


def majority(nodes: Sequence[Node], places: Mapping[str, str], remedy: str) -> Iterator[str]:
    """Warns of a place that holds most of several control planes. `nodes` has those of other sites too."""
    members = [node.name for node in nodes if node.is_control_plane]
    for place, count in Counter(places[name] for name in members if name in places).items():
        if len(members) > 1 and 2 * count > len(members):
            yield f"{place} holds {count} of etcd's {len(members)} members, so the cluster stops if it fails. {remedy}."
