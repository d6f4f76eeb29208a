"""A cluster of existing hosts alone, behind the user's own balancer."""

import pytest

from tests.support.cluster import Cluster
from tests.support.stack import GONE, eventually
from tools.sandbox.nodes.machine import Machine

pytestmark = [pytest.mark.cluster, pytest.mark.long]
SECOND_ADDRESS, TIMED_OUT = "198.18.5.2", 28


@pytest.fixture(scope="module")
def cluster(workspace):
    cluster = Cluster.from_example(workspace, "Pulumi.hosts.yaml")
    cluster.configure()
    return cluster


def on_host(cluster, name, command):
    return cluster.run(*Machine(cluster.home, name).runc, "exec", name, "sh", "-c", command, succeeds=None)


def test_one_unfit_host_stops_the_run_before_any_is_changed(cluster):
    busy = "systemd-run --unit busy python3 -m http.server 10250"
    eventually(lambda: on_host(cluster, "dev-metal-attic", busy).status == 0)
    assert "Its port 10250 is in use" in cluster.up(succeeds=False).text
    assert on_host(cluster, "dev-control-nuc", "ls -A /var/lib/keelyard").stdout == ""
    on_host(cluster, "dev-metal-attic", "systemctl stop busy")


def test_the_cluster_comes_up_and_serves(cluster):
    on_host(cluster, "dev-control-nuc", f"ip address add {SECOND_ADDRESS}/32 dev eth0")
    cluster.up()
    cluster.assert_matches_file()
    assert cluster.outputs()["apiEndpoint"] == "https://k8s.example.com:6443"
    cluster.deploy_page()
    assert "Hello" in cluster.page("-H", "Host: hello.example.com", "http://192.168.1.51")


def test_a_hosts_public_address_has_kubernetes_own_ports_closed_and_its_private_one_has_not(cluster):
    def open_ports(address):
        knock = ("curl", "-sk", "--connect-timeout", "2", "-m", "4")
        answers = {
            port: cluster.run(*knock, f"https://{address}:{port}", succeeds=None) for port in (6443, 2379, 10250)
        }
        return [port for port, answer in answers.items() if answer.status != TIMED_OUT]

    cluster.run("ip", "route", "add", SECOND_ADDRESS, "dev", "lan")
    assert open_ports(SECOND_ADDRESS) == [6443]
    assert open_ports(cluster.outputs()["nodes"]["dev-control-nuc"]["address"]) == [6443, 2379, 10250]
    assert on_host(cluster, "dev-metal-attic", "test -e /var/lib/keelyard/rules.nft").status == 1


def test_a_host_with_another_address_comes_back_as_the_error_says(cluster):
    attic = {**cluster.settings["pools"]["metal"]["hosts"]["attic"], "address": "192.168.1.52"}
    with cluster.home.edit("lan") as lan:
        lan["hosts"][attic["address"]] = lan["hosts"].pop("192.168.1.51")
    on_host(cluster, "dev-metal-attic", "sed -i s/192.168.1.51/192.168.1.52/ /etc/netplan/* /etc/systemd/network/*")
    on_host(cluster, "dev-metal-attic", "netplan apply || systemctl restart systemd-networkd")
    said = cluster.refuses({"pools.metal.hosts.attic": attic})
    assert "take it out of the file in one run, and put it back under the same name" in said
    cluster.edit({"pools.metal": GONE}).up()
    cluster.edit({"pools.metal": {"hosts": {"attic": attic}}}).up()
    cluster.assert_matches_file()
    assert "Hello" in cluster.page("-H", "Host: hello.example.com", "http://192.168.1.52")


def test_a_version_that_would_strand_another_stacks_node_stops_the_run(cluster):
    """A Node object stands for the joined worker: the sandbox has no kubelet that is old enough."""
    stranger = {"metadata": {"name": "spare-old-a", "labels": {"keelyard/stack": "spare"}}}
    cluster.apply(
        {"apiVersion": "v1", "kind": "Node", **stranger, "status": {"nodeInfo": {"kubeletVersion": "v1.30.1"}}}
    )
    assert (
        "spare-old-a, which another stack brought, runs v1.30.1"
        in cluster.edit({"admin.rotation": 1}).up(succeeds=False).text
    )
    cluster.kubectl("delete", "node", "spare-old-a")


def test_destroy_resets_the_hosts_that_answer(cluster):
    cluster.inside("kill", "dev-metal-attic")
    assert "It was not reset" in cluster.destroy().text
    left = "ls /var/lib/keelyard /var/lib/etcd/member; pgrep 'kube|etcd'; apt-mark showhold; iptables-save | grep KUBE"
    assert on_host(cluster, "dev-control-nuc", f"{left}; nft list tables | grep keelyard").stdout == ""
