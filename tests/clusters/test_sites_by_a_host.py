"""With no cloud, a rented host is the hub. It runs under QEMU, so its WireGuard is the kernel's."""

import pytest

from tests.support.cluster import Cluster
from tests.support.sites import assert_all_pass, capture, links, reaches, serve_on
from tests.support.stack import eventually

pytestmark = [pytest.mark.cluster, pytest.mark.long]
HOME, HUB, NEIGHBOUR = "dev-control-a", "dev-rented-hub", "dev-rented-b"
SETTINGS = {
    "kubernetes": {"version": "1.34.3"},
    "ingress": {"controller": "none"},
    "maintenance": {"securityUpdates": False},
    "apiEndpoint": {"host": "k8s.lan"},
    "wireguard": {"hub": HUB},
    "pools": {
        "control": {"role": "control-plane", "hosts": {"a": {"address": "192.168.1.50"}}},
        "rented": {"site": "rented", "hosts": {"hub": {"address": "198.18.0.10"}, "b": {"address": "198.18.0.11"}}},
    },
}


@pytest.fixture(scope="module")
def cluster(workspace):
    cluster = Cluster(workspace, SETTINGS)
    cluster.set_faults(virtualMachines=[HUB])
    cluster.configure()
    return cluster


def test_all_pass_through_the_kernels_wireguard(cluster):
    cluster.up()
    cluster.assert_matches_file()
    assert "keelyard" in cluster.ssh(HUB, "ip -o link show type wireguard")
    with capture(cluster) as seen:
        assert_all_pass(cluster, HOME, HUB, NEIGHBOUR)
    assert seen.keys() == {"udp 51820"}
    assert {node: link["state"] for node, link in links(cluster).items()} == {HOME: "up", NEIGHBOUR: "up"}
    for source, target in ((HUB, "198.18.0.11"), (NEIGHBOUR, "198.18.0.10")):
        assert cluster.ssh(source, f"ip -o route get {target}").split()[1:3] == ["dev", "keelyard-peers"]


def test_two_that_mend_the_link_at_once_both_succeed(cluster):
    """As a step and the watcher do when the hub moves."""
    routes = cluster.ssh(HOME, "ip route show table 51820")
    stale = "seq -f 'route add 203.0.113.%g dev keelyard table 51820' 100 | ip -batch -"
    cluster.ssh(HOME, f"{stale} && printf 'up\\nup\\n' | xargs -n 1 -P 2 /var/lib/keelyard/bin/keep-link")
    assert cluster.ssh(HOME, "ip route show table 51820") == routes


def test_the_hub_moves_to_another_node_and_back(cluster):
    cluster.edit({"wireguard.hub": NEIGHBOUR}).up()
    assert "198.18.0.11:51820" in cluster.ssh(HOME, "wg show keelyard endpoints")
    eventually(lambda: reaches(cluster, HOME, HUB) and reaches(cluster, NEIGHBOUR, HOME))
    cluster.edit({"wireguard.hub": HUB}).up()


def test_the_link_is_back_after_a_real_reboot_of_the_hub(cluster):
    boot_id = cluster.nodes()[HUB]["status"]["nodeInfo"]["bootID"]
    cluster.run("ssh", HUB, "systemctl reboot", succeeds=None)
    eventually(lambda: cluster.nodes()[HUB]["status"]["nodeInfo"]["bootID"] != boot_id, 900)
    serve_on(cluster, HOME, NEIGHBOUR)
    eventually(lambda: reaches(cluster, HOME, NEIGHBOUR), 300)
    cluster.assert_settled()
