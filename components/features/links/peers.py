"""Decides whom a host with a public address admits, and at which ports. Nothing here has a side effect."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import IPv4Network
from typing import Any, NamedTuple

from ...config import Node, StackConfig
from ...config.addresses import TUNNEL_PORT, is_private
from ...engine.login import wireguard_private, wireguard_public
from ...ssh.keys import derive

_API = 6443
_KUBELET = 10250
_ETCD = (2379, 2380)
_KUBE_PROXY = (10249, 10256)
_CONTROL_PLANE_METRICS = (2381, 10257, 10259)
_KUBE_ROUTER = 20244
_METALLB = 7946
_VXLAN = 8472


def is_public(address: str) -> bool:
    return not is_private(IPv4Network(address))


@dataclass(frozen=True)
class Peer:
    """A node of the cluster, from any stack. Its Node has all of this, so that each stack can tell another's key."""

    name: str
    address: str
    stack: str
    site: str
    machine: str  # changes when the machine is recreated, and so does its key

    def private_key(self, seed: str) -> str:
        return wireguard_private(self._secret(seed))

    def public_key(self, seed: str) -> str:
        return wireguard_public(self._secret(seed))

    def _secret(self, seed: str) -> bytes:
        return derive(base64.b64decode(seed).hex(), f"{self.name} {self.machine}")


def peer_of_node(node: dict[str, Any], founding_site: str) -> Peer | None:
    """Reads a Node. Returns None if it has reported no IPv4 address yet."""
    name, labels = node["metadata"]["name"], node["metadata"].get("labels", {})
    for entry in node.get("status", {}).get("addresses", ()):
        if entry["type"] != "InternalIP":
            continue
        try:
            IPv4Network(entry["address"])
        except ValueError:
            continue
        site = labels.get("keelyard/site", founding_site)
        return Peer(name, entry["address"], labels.get("keelyard/stack", ""), site, labels.get("keelyard/machine", ""))
    return None


def entries(host: Peer, peers: Iterable[Peer], seed: str) -> list[str]:
    """Returns each address that the host admits, followed by the text of its file for list-peers.sh.

    Nodes of other sites need none, as they come through the hub's tunnel. Of two with one address, the later counts.
    """
    by_address = {peer.address: peer for peer in peers if peer.site == host.site and peer.address != host.address}
    listed = []
    for address, peer in sorted(by_address.items()):
        lines = [f"# Stack {peer.stack}"]
        if is_public(address):
            lines += ["[Peer]", f"PublicKey = {peer.public_key(seed)}", f"AllowedIPs = {address}/32"]
            lines += [f"Endpoint = {address}:{TUNNEL_PORT}", "PersistentKeepalive = 25"]
        listed += [address, "\n".join(lines)]
    return listed


@dataclass(frozen=True)
class FilterSettings:
    """The cluster's settings that a filter depends on. They are in the `join` output, so fields are only ever added."""

    founding_site: str
    pod_cidr: str
    has_flannel: bool
    has_kube_router: bool
    has_metallb: bool
    exposes_metrics: bool
    mtu: int

    @classmethod
    def of(cls, config: StackConfig) -> "FilterSettings":
        kubernetes = config.kubernetes
        has_flannel = kubernetes.cni == "flannel"
        return cls(
            founding_site=config.founding_site,
            pod_cidr=str(kubernetes.pod_cidr),
            has_flannel=has_flannel,
            has_kube_router=has_flannel and bool(kubernetes.network_policy),
            has_metallb=bool(config.load_balancer.addresses),
            exposes_metrics=kubernetes.expose_metrics,
            mtu=config.wireguard.mtu,
        )


class Ports(NamedTuple):
    closed_tcp: list[int]
    closed_udp: list[int]
    encrypted: list[int]  # TCP that needs no tunnel. So etcd, the API and SSH work even while a tunnel is down


def ports_of(config: StackConfig, node: Node, settings: FilterSettings, ssh_ports: Iterable[int]) -> Ports:
    """Closes a port only where the cluster uses it. On another node, the same number may be the user's own."""
    kubelet: dict[str, Any] = {**config.kubernetes.kubelet, **node.pool.kubelet}
    kubelet_port = int(kubelet.get("port") or _KUBELET)
    tcp = {kubelet_port, *_KUBE_PROXY}
    udp = {_VXLAN}
    encrypted = {_API, kubelet_port, *ssh_ports}
    if read_only := kubelet.get("readOnlyPort"):
        tcp.add(int(read_only))
    if node.is_control_plane:
        tcp.update(_ETCD)
        encrypted.update(_ETCD)
    if node.is_control_plane or settings.exposes_metrics:
        tcp.update(_CONTROL_PLANE_METRICS)
    if settings.has_kube_router:
        tcp.add(_KUBE_ROUTER)
    if settings.has_metallb:
        tcp.add(_METALLB)
        udp.add(_METALLB)
    return Ports(sorted(tcp), sorted(udp), sorted(encrypted))
