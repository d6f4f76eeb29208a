"""A running cluster at Hetzner gains workers at home and a host on a third network, loses them, and gives them up."""

import json
import time
from itertools import permutations

import pytest

from sandbox.world import lifecycle

from ..support import workloads
from ..support.cluster import Cluster, record
from ..support.stack import GONE, eventually

pytestmark = [pytest.mark.cluster, pytest.mark.long]
CLOUD, HOME, NEIGHBOUR, OFFICE = "dev-control-1", "dev-home-1", "dev-home-2", "dev-failover-nuc"
LAN, TEXT = "192.168.1.0/24", "for-pods-only"
SERVE = f"yes {TEXT} | head -c 10000000 >/tmp/big; echo ok >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"


@pytest.fixture(scope="module")
def cluster(workspace):
    cluster = Cluster.from_example(workspace, "Pulumi.sites.yaml")
    whole = cluster.edit({"kubernetes.networkPolicy": True, "addons.metricsServer": True}).settings
    cluster.edit({"proxmox": GONE, "pools.home": GONE, "pools.failover": GONE}).up()
    cluster.first, cluster.boot, cluster.settings = cluster.lasting_parts(), cluster.boot_id(CLOUD), whole
    return cluster


def in_pod(cluster, node, script):
    return cluster.run("kubectl", "--request-timeout=40s", "exec", node, "--", "sh", "-c", script, succeeds=None).stdout


def reaches(cluster, source, target):
    return in_pod(cluster, source, f"timeout 3 wget -qO- http://{target}.default.svc.cluster.local:8080") == "ok\n"


def links(cluster):
    return {
        one["node"]: one
        for one in json.loads(cluster.run("keelyard", "status", "--json", succeeds=None).stdout)["links"]
    }


def test_two_sites_are_added_and_no_machine_is_touched(cluster):
    assert "without proxmox or its link, the cluster loses 2 of 3 workers" in cluster.up().text
    cluster.assert_matches_file()
    assert (cluster.lasting_parts(), cluster.boot_id(CLOUD)) == (cluster.first, cluster.boot)
    sites = {name: node["metadata"]["labels"]["keelyard/site"] for name, node in cluster.nodes().items()}
    assert sites == {CLOUD: "hetzner", HOME: "proxmox", NEIGHBOUR: "proxmox", OFFICE: "office"}
    print(cluster.run("keelyard", "status").stdout)
    cluster.assert_settled()


def test_ten_megabytes_pass_each_way_and_the_internet_sees_none_of_it(cluster):
    for node in cluster.nodes():
        spec = {"nodeName": node, "tolerations": [{"operator": "Exists"}], "terminationGracePeriodSeconds": 0}
        spec["containers"] = [{"name": "web", "image": "busybox:1.37", "command": ["sh", "-c", SERVE]}]
        cluster.apply(
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": node, "labels": {"on": node}}, "spec": spec}
        )
        cluster.kubectl("expose", "pod", node, "--port=8080")
    eventually(lambda: all(reaches(cluster, CLOUD, node) for node in (HOME, NEIGHBOUR, OFFICE)))
    capture = cluster.start(*lifecycle.python("capture"), TEXT)
    assert capture.stdout.readline() == "started\n"
    for source, target in permutations((CLOUD, HOME, OFFICE), 2):
        assert (
            in_pod(cluster, source, f"timeout 30 wget -qO- http://{target}:8080/big | cmp - /tmp/big && echo same")
            == "same\n"
        )
    assert json.loads(capture.communicate("")[0]).keys() == {"udp 51820"}
    # Packets that TCP doesn't size, as large as a pod at Hetzner can send.
    for source, target in permutations((CLOUD, HOME, OFFICE), 2):
        address = cluster.get("pod", target)["status"]["podIP"]
        assert " 0% packet loss" in in_pod(cluster, source, f"ping -c 1 -W 3 -s 1372 {address}")

    speeds = {}
    for name, target in (("across the link", CLOUD), ("within a site", NEIGHBOUR)):
        timed = f"for n in 1 2 3 4 5; do wget -qO /dev/null http://{target}:8080/big || exit; done"
        began, ended = in_pod(cluster, HOME, f"cat /proc/uptime; {timed}; cat /proc/uptime").splitlines()
        speeds[name] = round(400 / (float(ended.split()[0]) - float(began.split()[0])))
    record({"megabits": speeds})
    assert cluster.ssh(HOME, "ip -o route get 192.168.1.22").split()[1:3] == ["dev", "eth0"]


def test_logs_metrics_and_policies_work_across_sites(cluster):
    cluster.kubectl("logs", OFFICE)
    eventually(lambda: all(cluster.works("kubectl", "top", "node", node) for node in cluster.nodes()))
    allowed = [{"from": [{"podSelector": {"matchLabels": {"on": OFFICE}}}]}]
    spec = {"podSelector": {"matchLabels": {"on": NEIGHBOUR}}, "ingress": allowed}
    cluster.apply(
        {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "office"}, "spec": spec}
    )
    eventually(lambda: not reaches(cluster, CLOUD, NEIGHBOUR))
    assert reaches(cluster, OFFICE, NEIGHBOUR)


def test_all_heals_after_a_cut_of_two_minutes_and_after_a_new_address_at_home(cluster):
    cluster.inside("set_uplink", LAN, None)
    time.sleep(120)
    assert cluster.ready_nodes() == {CLOUD, OFFICE}
    for address in ("203.0.113.101", "203.0.113.200"):
        cluster.inside("set_uplink", LAN, address)
        began = time.monotonic()
        eventually(lambda: reaches(cluster, CLOUD, HOME) and reaches(cluster, HOME, OFFICE))
        eventually(lambda: len(cluster.ready_nodes()) == 4)
        print(f"healed after {time.monotonic() - began:.0f} s")
    assert (links(cluster)[HOME]["state"], links(cluster)[HOME]["source"]) == ("up", "203.0.113.200")


def test_keys_are_rotated(cluster):
    before = {*cluster.ssh("dev-gateway", "wg show keelyard peers; wg show keelyard public-key").split()}
    cluster.edit({"wireguard.rotation": 1}).up()
    after = {*cluster.ssh("dev-gateway", "wg show keelyard peers; wg show keelyard public-key").split()}
    assert (len(after), before & after) == (4, set())
    eventually(lambda: reaches(cluster, HOME, OFFICE))


def test_an_app_moves_to_the_failover_host_and_edits_go_on_while_home_is_dark(cluster):
    def hosts_of_app():
        pods = cluster.get("pods", "-l", "app=hello")["items"]
        return {pod["spec"].get("nodeName") for pod in pods if "deletionTimestamp" not in pod["metadata"]}

    cluster.deploy_page()
    cluster.kubectl("patch", "deployment", "hello", "-p", workloads.example("sites.md", "failover"))
    eventually(lambda: hosts_of_app() <= {HOME, NEIGHBOUR})
    assert "Hello" in cluster.page()
    cluster.set_faults(offline=["pve1"])
    for node in (HOME, NEIGHBOUR):
        cluster.inside("kill", node)
    eventually(lambda: hosts_of_app() == {OFFICE}, 240)
    assert "Hello" in cluster.page()
    said = cluster.edit({"kubernetes.kubelet.maxPods": 99}).up().text
    assert f"{HOME} is NotReady and doesn't answer SSH" in said
    assert cluster.nodes()[OFFICE]["status"]["capacity"]["pods"] == "99"
    cluster.set_faults()


def test_the_sites_are_taken_away_and_their_nodes_are_shut_out(cluster):
    cluster.kubectl("delete", "pods", "-l", "on", "--force")
    cluster.edit({"proxmox": GONE, "pools.home": GONE}).up()
    assert cluster.ssh("dev-gateway", "wg show keelyard allowed-ips | cut -f 2") == "192.168.50.10/32\n"
    cluster.edit({"pools.failover": GONE}).up()
    cluster.assert_matches_file()
    assert cluster.ssh("dev-gateway", "wg show interfaces; ls /etc/wireguard") == ""
    assert (cluster.lasting_parts(), cluster.boot_id(CLOUD)) == (cluster.first, cluster.boot)
    cluster.assert_settled()
