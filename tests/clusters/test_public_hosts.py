"""Hosts with public addresses, on several networks, in a cluster from a release that did not filter or link them."""

import pytest

from tests.support import released
from tests.support.cluster import Cluster
from tests.support.sites import assert_all_pass, capture, in_pod, reaches, serve_on, stop_serving
from tests.support.stack import GONE, ROOT, eventually
from tools.sandbox.lan import hosts
from tools.sandbox.world import network

pytestmark = [pytest.mark.cluster, pytest.mark.long]
CONTROL, WORKER = "dev-control-a", "dev-general-b"
SETTINGS = {
    "kubernetes": {"version": "1.34.3", "networkPolicy": False},
    "ingress": {"controller": "none"},
    "maintenance": {"securityUpdates": False},
    "apiEndpoint": {"host": "k8s.lan"},
    "allowJoin": True,
    "pools": {
        "control": {"role": "control-plane", "hosts": {"a": {"address": "198.18.0.10"}}},
        "general": {"hosts": {"b": {"address": "b.example.net"}}},
    },
}
JOINED = {
    "kubernetes": {"version": "1.34.3"},
    "maintenance": {"securityUpdates": False},
    "join": {"stack": "acme/keelyard/dev"},
    "pools": {"extra": {"hosts": {"c": {"address": "198.18.1.10"}}}},
}
OWN_PORT = 2379  # on a worker, etcd's number is free for the user
TIMED_OUT = 28  # curl's status
BLOCK_UDP = "table ip provider { chain c { type filter hook forward priority 0; udp dport 51825 drop; }; }"


@pytest.fixture(scope="module")
def cluster(workspace, tmp_path_factory):
    cluster = Cluster(workspace, SETTINGS, project=released.checkout(2, tmp_path_factory.mktemp("release")))
    cluster.up()
    cluster.project = ROOT
    cluster.addresses = {name: node["address"] for name, node in cluster.outputs()["nodes"].items()}
    serve_on(cluster, CONTROL, WORKER)
    eventually(lambda: reaches(cluster, CONTROL, WORKER), 300)
    return cluster


def is_open(cluster, host, port, source=network.STRANGER):
    """A filter drops the packet. Anything else answers, if only to say that nothing listens."""
    words = ("curl", "-gsk", "--connect-timeout", "2", "-m", "4", "--interface", source, f"https://{host}:{port}")
    return cluster.run(*words, succeeds=None).status != TIMED_OUT


def fetch_across(cluster):
    address = cluster.get("pod", WORKER)["status"]["podIP"]
    return in_pod(cluster, CONTROL, f"timeout 4 wget -qO- http://{address}:8080/big | head -c 13")


def test_the_release_left_ports_open_and_pod_traffic_in_clear(cluster):
    assert is_open(cluster, cluster.addresses[WORKER], 10250)
    with capture(cluster) as seen:
        assert fetch_across(cluster)
    assert seen["plain"]


def test_a_hosts_own_firewall_without_a_rule_for_the_tunnel_stops_the_run_and_cuts_nothing(cluster):
    known = " ".join(f"iptables -A INPUT -i {name} -j ACCEPT &&" for name in ("lo", "eth0", "cni0", "flannel.1"))
    cluster.ssh(WORKER, f"{known} iptables -P INPUT DROP")
    assert "ufw allow in on keelyard-peers" in cluster.up(succeeds=False).text
    assert reaches(cluster, CONTROL, WORKER)
    cluster.ssh(WORKER, "iptables -A INPUT -i keelyard-peers -j ACCEPT")


def test_a_firewall_that_blocks_the_tunnel_stops_the_run_and_cuts_nothing(cluster):
    cluster.run("nft", "-f", "-", stdin=BLOCK_UDP)
    said = cluster.up(succeeds=False).text
    cluster.kubectl("logs", WORKER)
    assert reaches(cluster, CONTROL, WORKER)
    assert reaches(cluster, WORKER, CONTROL)
    assert "Let UDP port 51825 pass between these hosts" in said
    assert "Traceback" not in said
    cluster.run("nft", "delete", "table", "ip", "provider")


def test_pod_traffic_takes_the_tunnel(cluster):
    cluster.up()
    cluster.assert_matches_file()
    with capture(cluster) as seen:
        assert_all_pass(cluster, CONTROL, WORKER)
    assert seen.keys() == {"udp 51825"}


def test_a_stranger_reaches_all_but_kubernetes_own_ports(cluster):
    control, worker = cluster.addresses[CONTROL], cluster.addresses[WORKER]
    cluster.ssh(WORKER, f"systemd-run python3 -m http.server -d /var/empty {OWN_PORT}")
    cluster.kubectl("expose", "pod", WORKER, "--name=front", "--type=NodePort", "--port=8080")
    node_port = cluster.get("service", "front")["spec"]["ports"][0]["nodePort"]
    for place in (f"{worker}:{OWN_PORT}", f"{control}:{node_port}", f"{worker}:{node_port}"):
        eventually(lambda: cluster.works("curl", "-s", "-m", "2", "--interface", network.STRANGER, place))  # noqa: B023
    assert [port for port in (6443, 2379, 2380, 10250, 10256) if is_open(cluster, control, port)] == [6443]
    assert not is_open(cluster, worker, 10250)

    cluster.run("ip", "address", "add", "2001:db8::1/64", "dev", "lan", "nodad")
    cluster.ssh(WORKER, "ip address add 2001:db8::2/64 dev eth0 nodad")
    assert eventually(lambda: is_open(cluster, "[2001:db8::2]", 8080, "2001:db8::1"), 20)
    assert not is_open(cluster, "[2001:db8::2]", 10250, "2001:db8::1")


def test_pods_reach_each_kubelet(cluster):
    for address in cluster.addresses.values():
        assert "400 Bad Request" in in_pod(cluster, WORKER, f"timeout 5 wget -qO- http://{address}:10250 2>&1")


def test_a_tunnel_that_fails_later_carries_nothing_in_clear(cluster):
    cluster.run("nft", "-f", "-", stdin=BLOCK_UDP)
    with capture(cluster) as seen:
        cluster.ssh(CONTROL, "ip link delete keelyard-peers")
        assert not fetch_across(cluster)
    said = cluster.run("keelyard", "status", succeeds=None).text
    cluster.run("nft", "delete", "table", "ip", "provider")
    assert seen.keys() <= {"udp 51825"}
    eventually(lambda: fetch_across(cluster))
    assert f"Its tunnel to {cluster.addresses[WORKER]} gets no answer" in said


def test_lost_rules_are_seen_and_come_back(cluster):
    worker = cluster.addresses[WORKER]
    cluster.ssh(WORKER, "nft delete table inet keelyard")
    eventually(lambda: not is_open(cluster, worker, 10250), 20)
    cluster.ssh(WORKER, "systemctl stop keelyard-rules && nft delete table inet keelyard")
    assert "Its packet filter has lost its rules" in cluster.run("keelyard", "status", succeeds=False).text

    cluster.inside("kill", WORKER)
    cluster.inside("start", WORKER)
    eventually(lambda: cluster.works("ssh", WORKER, "systemctl is-active kubelet"))
    assert not is_open(cluster, worker, 10250)
    with capture(cluster) as seen:
        eventually(lambda: cluster.works("ssh", CONTROL, f"curl -fsm 2 {worker}:10256/healthz"))
    assert seen.keys() == {"udp 51825"}


def test_a_host_that_leaves_loses_its_rules_and_is_shut_out(cluster):
    stop_serving(cluster)
    folder = cluster.home.path / "host-keys"
    login = ("ssh", "-F", "none", "-i", hosts.key(cluster.home, "login"), "-o", f"UserKnownHostsFile={folder}/seen")
    login += ("-o", "StrictHostKeyChecking=accept-new", f"root@{cluster.addresses[WORKER]}")
    cluster.edit({"pools.general": GONE}).up()
    assert "keelyard" not in cluster.run(*login, "nft list tables; ip link").stdout
    assert "51825" not in cluster.run(*login, "ip rule").stdout
    knock = f"curl -sk -m 2 https://{cluster.addresses[CONTROL]}:10250"
    assert cluster.run(*login, knock, succeeds=False).status == TIMED_OUT


def test_a_new_host_has_a_tunnel_to_one_of_a_joined_stack_and_shuts_it_out_once_that_is_destroyed(cluster):
    """Neither stack can log in to the other's hosts, and each admits them without a run of its own."""
    spare, new = Cluster(cluster.workspace, JOINED, "spare"), "dev-general-d"
    spare.up()
    cluster.edit({"pools.general": {"hosts": {"d": {"address": "198.18.2.10"}}}}).up()
    with capture(cluster) as seen:
        assert_all_pass(cluster, new, "spare-extra-c")
    assert seen.keys() == {"udp 51825"}

    stop_serving(cluster)
    spare.destroy()
    for node in (CONTROL, new):
        eventually(lambda node=node: "198.18.1.10" not in cluster.ssh(node, "nft list table inet keelyard; wg"), 40)
