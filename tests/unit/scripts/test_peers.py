"""Whom a host with a public address admits, and at which ports."""

import base64
from dataclasses import replace

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from components.config import parse, plan_nodes
from components.features.links.peers import FilterSettings, Peer, entries, peer_of_node, ports_of
from tests.support.stack import edited

SEED = base64.b64encode(bytes(32)).decode()
KEY = Ed25519PrivateKey.generate().private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()).decode()
HOST = Peer("dev-control-a", "198.18.0.10", "dev", "hosts", "one")
OTHER = Peer("dev-general-b", "198.18.0.11", "dev", "hosts", "two")
SETTINGS = {
    "kubernetes": {"version": "1.34.3", "networkPolicy": False},
    "apiEndpoint": {"host": "k8s.example.com"},
    "pools": {
        "control": {"role": "control-plane", "hosts": {"a": {"address": HOST.address}}},
        "general": {"hosts": {"b": {"address": OTHER.address}}},
    },
}


def files(*peers):
    listed = entries(HOST, peers, SEED)
    return dict(zip(listed[::2], listed[1::2], strict=True))


def ports(changes):
    config = parse(edited(SETTINGS, {"ssh.privateKey": KEY, **changes}), default_name="dev")
    return [ports_of(config, node, FilterSettings.of(config), [2222]) for node in plan_nodes(config)]


def test_only_a_public_peer_of_the_same_site_gets_a_tunnel():
    private, far = replace(OTHER, address="10.0.0.5"), replace(OTHER, address="198.18.9.9", site="cabin")
    written = files(HOST, OTHER, private, far)
    assert written.keys() == {OTHER.address, private.address}
    assert f"PublicKey = {OTHER.public_key(SEED)}\nAllowedIPs = 198.18.0.11/32" in written[OTHER.address]
    assert "PublicKey" not in written[private.address]


def test_a_new_machine_on_an_old_address_has_another_key():
    rebuilt = replace(OTHER, machine="three")
    assert rebuilt.private_key(SEED) != OTHER.private_key(SEED)
    assert rebuilt.public_key(SEED) in files(OTHER, rebuilt)[OTHER.address]


def test_a_node_tells_its_key_to_another_stack():
    labels = {"keelyard/stack": "dev", "keelyard/machine": "two"}
    addresses = [{"type": "InternalIP", "address": address} for address in ("2001:db8::1", OTHER.address)]
    node = {"metadata": {"name": OTHER.name, "labels": labels}, "status": {"addresses": addresses}}
    assert peer_of_node(node, "hosts") == OTHER
    assert peer_of_node({**node, "status": {}}, "hosts") is None


def test_a_port_is_closed_only_where_the_cluster_uses_it():
    control, worker = ports({})
    assert control.closed_tcp == [2379, 2380, 2381, 10249, 10250, 10256, 10257, 10259]
    assert worker.closed_tcp == [10249, 10250, 10256]
    assert worker.closed_udp == [8472]
    assert control.encrypted == [2222, 2379, 2380, 6443, 10250]


def test_settings_that_open_a_port_also_close_it_to_strangers():
    opened = {
        "kubernetes.exposeMetrics": True,
        "kubernetes.networkPolicy": True,
        "loadBalancer.addresses": ["198.18.0.200/30"],
        "pools.general.kubelet": {"readOnlyPort": 10255},
    }
    _, worker = ports(opened)
    assert worker.closed_tcp == [2381, 7946, 10249, 10250, 10255, 10256, 10257, 10259, 20244]
    assert worker.closed_udp == [7946, 8472]
