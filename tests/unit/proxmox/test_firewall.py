"""Which rules of a template's firewall would cut a node off."""

import pytest

from components.config import parse, plan_nodes
from components.proxmox import firewall
from components.proxmox.datacenter import Firewall
from tests.support.stack import edited
from tests.support.stacks import PROXMOX


def rule(action="ACCEPT", **fields):
    return {"type": "in", "action": action, "enable": 1, **fields}


LAN = rule(source="192.168.1.0/24")
BY_PORT = [
    rule(macro="SSH"),
    rule(macro="Web"),
    rule(proto="tcp", dport="2379:2380,6443,10250"),
    rule(proto="udp", dport="8472"),
    rule(proto="112"),
]


def said(name, rules, ip_filter=None, **options):
    config = parse(PROXMOX, default_name="dev")
    (node,) = (node for node in plan_nodes(config) if node.name == f"dev-{name}")
    return " ".join(problem.message for problem in firewall.problems(config, node, Firewall(options, rules, ip_filter)))


@pytest.mark.parametrize("node", ["control-1", "general-1"])
@pytest.mark.parametrize(
    "rules",
    [
        [LAN],
        BY_PORT,
        [rule(source="+nodes")],
        [rule("kubernetes", type="group")],
        [rule("DROP", source="192.0.2.0/24"), *BY_PORT],
    ],
)
def test_rules_that_may_let_all_through_are_accepted(node, rules):
    assert said(node, rules) == ""


@pytest.mark.parametrize(
    ("rules", "blocked"),
    [
        ([], "tcp 22 (SSH)"),
        (BY_PORT[:-1], "incoming vrrp (the virtual address)."),
        ([rule(source="10.9.0.0/24")], "tcp 2380 (etcd)"),
        ([{**LAN, "enable": 0}], "tcp 6443 (the API)"),
        ([{**LAN, "iface": "net1"}], "tcp 6443 (the API)"),
        ([rule("REJECT", proto="udp"), LAN], "incoming udp 8472 (pods' traffic)."),
        ([LAN, rule("DROP", type="out", proto="tcp", dport="443")], "outgoing tcp 443 (packages and images)."),
    ],
)
def test_what_is_sure_to_be_blocked_is_named(rules, blocked):
    assert blocked in said("control-1", rules)


def test_nodes_with_public_addresses_need_the_tunnels_port():
    def public(rules):
        pool = {"role": "control-plane", "count": 3, "firstAddress": "198.18.0.11/24"}
        places = {"proxmox.network.gateway": "198.18.0.1", "apiEndpoint.virtualIp": "198.18.0.10"}
        config = parse(edited(PROXMOX, {"pools": {"control": pool}, "ingress": {}, **places}), default_name="dev")
        return [one.message for one in firewall.problems(config, plan_nodes(config)[0], Firewall({}, rules, None))]

    assert "incoming udp 51825 (WireGuard)." in public(BY_PORT)[0]
    assert public([*BY_PORT, rule(proto="udp", dport="51825")]) == []


def test_the_options_count_too():
    assert said("control-1", [], policy_in="ACCEPT") == ""
    assert "blocks outgoing" in said("general-1", [LAN], policy_out="DROP")
    assert "it blocks DHCP" in said("general-1", [LAN], dhcp=0)
    assert said("control-1", [LAN], ["192.168.1.0/24"], dhcp=0) == ""
    assert "drops what is sent from 192.168.1.10." in said("control-1", [LAN], ["192.168.1.11"])
    assert "drops what is sent from the address that DHCP gives" in said("general-1", [LAN], [])
