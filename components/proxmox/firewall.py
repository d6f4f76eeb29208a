"""Checks that a node can work behind the firewall that it gets from its template.

Proxmox copies a template's rules to each clone. They apply if the card has `firewall=1`, and the firewall is on for
both the VM and the datacenter. The first rule that matches decides (pve-firewall: Firewall.pm).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from typing import Any

from ..config import Node, Problem, StackConfig, plan_nodes
from ..config.addresses import TUNNEL_PORT
from ..config.nodes import has_public_address
from .datacenter import Firewall
from .spec import VmSpec

# No other macro has a port that a node needs.
_MACRO_PORTS = {"ssh": (22,), "https": (443,), "web": (80, 443)}
_PROTOCOL_NUMBERS = {"6": "tcp", "17": "udp", "112": "vrrp"}


@dataclass(frozen=True)
class _Traffic:
    purpose: str
    protocol: str
    port: int | None = None
    is_among_nodes: bool = True

    def __str__(self) -> str:
        return f"{self.protocol} {self.port} ({self.purpose})" if self.port else f"{self.protocol} ({self.purpose})"


def _needed(config: StackConfig, node: Node, peers: Sequence[Node]) -> Iterator[tuple[str, _Traffic, Sequence[Node]]]:
    """Yields each direction and kind of traffic, with the nodes at its other end."""
    control_planes = [peer for peer in peers if peer.is_control_plane]
    yield "in", _Traffic("SSH", "tcp", 22, is_among_nodes=False), ()
    yield "out", _Traffic("packages and images", "tcp", 443, is_among_nodes=False), ()
    yield "in", _Traffic("the kubelet", "tcp", 10250), control_planes
    if node.is_control_plane:
        yield "in", _Traffic("the API", "tcp", 6443, is_among_nodes=False), ()
        yield "in", _Traffic("the API", "tcp", 6443), peers
        yield "out", _Traffic("the kubelet", "tcp", 10250), peers
    else:
        yield "out", _Traffic("the API", "tcp", 6443), control_planes
    if node.serves_ingress and config.ingress.controller != "none":
        yield "in", _Traffic("ingress", "tcp", 443, is_among_nodes=False), ()
    for direction in ("in", "out"):
        if config.kubernetes.cni == "flannel":
            yield direction, _Traffic("pods' traffic", "udp", 8472), peers
        if has_public_address(node):
            public = [peer for peer in peers if has_public_address(peer)]
            yield direction, _Traffic("WireGuard", "udp", TUNNEL_PORT), public
        if node.is_control_plane:
            yield direction, _Traffic("etcd", "tcp", 2379), control_planes
            yield direction, _Traffic("etcd", "tcp", 2380), control_planes
        if node.is_control_plane and config.api_endpoint.virtual_ip:
            yield direction, _Traffic("the virtual address", "vrrp"), control_planes
        if node.serves_ingress and config.ingress.virtual_ip:
            yield direction, _Traffic("the virtual address", "vrrp"), [peer for peer in peers if peer.serves_ingress]


def _has_port(ports: str, port: int | None) -> bool | None:
    """Looks in a list such as `22,2379:2380`. Returns None for a service's name, which only Proxmox can look up."""
    ranges = [part.split(":") for part in ports.split(",")]
    numeric = [bounds for bounds in ranges if all(bound.isdigit() for bound in bounds)]
    if port and any(int(bounds[0]) <= port <= int(bounds[-1]) for bounds in numeric):
        return True
    return False if numeric == ranges else None


def _has_address(addresses: str, address: str | None) -> bool | None:
    """Looks in a list. Returns None if the address is not known yet, or the list is an alias, an IP set or a range."""
    try:
        networks = [ip_network(part, strict=False) for part in addresses.split(",")]
    except ValueError:
        return None
    return any(ip_address(address) in network for network in networks) if address else None


def _matches(rule: dict[str, Any], traffic: _Traffic, source: str | None, destination: str | None) -> bool | None:
    """Says whether the rule matches. Returns None if it may."""
    answers: list[bool | None] = []
    if macro := rule.get("macro"):
        answers.append(traffic.protocol == "tcp" and traffic.port in _MACRO_PORTS.get(macro.lower(), ()))
    if protocol := str(rule.get("proto", "")):
        answers.append(_PROTOCOL_NUMBERS.get(protocol, protocol) == traffic.protocol)
    if ports := rule.get("dport"):
        answers.append(_has_port(str(ports), traffic.port))
    if rule.get("sport"):
        answers.append(None)
    for key, address in (("source", source), ("dest", destination)):
        if rule.get(key):
            answers.append(_has_address(rule[key], address))
    if False in answers:
        return False
    return None if None in answers else True


def _blocks(firewall: Firewall, direction: str, traffic: _Traffic, own: str | None, other: str | None) -> bool:
    """Is true only if no rule can let the traffic through. A security group may, as the token can't read one."""
    source, destination = (other, own) if direction == "in" else (own, other)
    if traffic.protocol == "vrrp":
        destination = "224.0.0.18"
    elif traffic.port in (443, 6443):
        destination = None  # it may be a virtual address
    for rule in firewall.rules:
        if not rule.get("enable") or rule.get("iface", "net0") != "net0" or rule.get("ipversion", 4) != 4:
            continue
        if rule["type"] == "group":
            return False
        matches = rule["type"] == direction and _matches(rule, traffic, source, destination)
        if rule["action"] == "ACCEPT" and matches is not False:
            return False
        if matches:
            return True
    return bool(firewall.options.get(f"policy_{direction}", "DROP" if direction == "in" else "ACCEPT") != "ACCEPT")


def _filtered_addresses(config: StackConfig, node: Node, firewall: Firewall) -> list[str]:
    """Returns the node's addresses that the IP filter would not let it send from."""
    if firewall.ip_filter is None:
        return []
    virtual = {config.api_endpoint.virtual_ip} if node.is_control_plane else set()
    if node.serves_ingress:
        virtual.add(config.ingress.virtual_ip)
    addresses = [str(address) for address in (node.address, *virtual) if address]
    if not firewall.ip_filter:
        return sorted(addresses) or ["the address that DHCP gives"]
    return sorted(address for address in addresses if _has_address(",".join(firewall.ip_filter), address) is False)


def problems(config: StackConfig, node: Node, firewall: Firewall) -> Iterator[Problem]:
    """Names what the firewall is sure to block of what the node needs."""
    assert config.proxmox
    spec = VmSpec(config.proxmox, node)
    path = spec.template_path
    subject = f"{spec.template_id} has a firewall, which the new VMs of {node.path} keep, and"
    peers = [peer for peer in plan_nodes(config) if peer.name != node.name and peer.site == node.site]
    blocked: dict[str, set[str]] = {}
    for direction, traffic, ends in _needed(config, node, peers):
        others = [end.address for end in ends] if traffic.is_among_nodes else [None]
        if any(_blocks(firewall, direction, traffic, node.address, other) for other in others):
            blocked.setdefault(direction, set()).add(str(traffic))
    for direction, kinds in blocked.items():
        found = f"it blocks {'incoming' if direction == 'in' else 'outgoing'} {', '.join(sorted(kinds))}"
        remedy = "Accept those in the template's Firewall panel: docs/proxmox.md has the rules"
        yield Problem(path, f"{subject} {found}. {remedy}")
    if filtered := _filtered_addresses(config, node, firewall):
        remedy = "Add the nodes' network to the template's IP set ipfilter-net0"
        yield Problem(path, f"{subject} its IP filter drops what is sent from {', '.join(filtered)}. {remedy}")
    if not node.address and str(firewall.options.get("dhcp")) == "0":
        remedy = "Turn DHCP on in the template's firewall options, or give the pool a firstAddress"
        yield Problem(path, f"{subject} it blocks DHCP. {remedy}")
