"""Machines restart in turn, with clients at work: to be resized, and by themselves in the reboot window."""

import datetime as dt
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cluster import Cluster
from tests.support.stack import GONE, eventually
from tests.support.stacks import HETZNER

pytestmark = [pytest.mark.cluster, pytest.mark.long]
ASK = "touch /run/reboot-required"
COORDINATOR = "kubectl --kubeconfig /var/lib/keelyard/reboots-kubeconfig.conf auth can-i"


@pytest.fixture(scope="module")
def cluster(workspace):
    return Cluster.serving(workspace, HETZNER)


def boots(cluster):
    return {name: cluster.boot_id(name) for name in cluster.nodes()}


def restarted(cluster, before):
    return {name for name, boot in boots(cluster).items() if boot != before[name]}


def notes(cluster, word):
    return {name for name, node in cluster.nodes().items() if f"keelyard/{word}" in node["metadata"]["annotations"]}


def window(hours_from_now):
    start = dt.datetime.now(dt.UTC) + dt.timedelta(hours=hours_from_now)
    return f"{start:%a %H:%M}-{start + dt.timedelta(hours=3):%H:%M} UTC"


def test_a_type_that_is_sold_out_leaves_the_node_serving_as_it_was(cluster):
    before = boots(cluster)
    cluster.set_faults(soldOut=["cpx32"])
    with cluster.under_load():
        said = cluster.edit({"pools.general.serverType": "cpx32", "maintenance.resize": True}).up(succeeds=False).text
    cluster.set_faults()
    assert "dev-general-1 did not become a cpx32, and was started again" in said
    assert restarted(cluster, before) == {"dev-general-1"}
    cluster.assert_matches_file()


def test_every_node_is_resized(cluster):
    before, ids = boots(cluster), {server["id"] for server in cluster.at_hetzner("Server")}
    with cluster.under_load():
        cluster.edit({"pools.control.serverType": "cpx32", "pools.general.packages": ["ethtool"]}).up()
    assert restarted(cluster, before) == before.keys()
    assert {s["serverType"] for s in cluster.at_hetzner("Server") if s["name"] in before} == {"cpx32"}
    assert {server["id"] for server in cluster.at_hetzner("Server")} == ids
    cluster.ssh("dev-general-2", "ethtool --version")
    cluster.assert_matches_file()
    cluster.assert_settled(refreshed=True)


def test_outside_the_window_a_node_only_asks(cluster):
    cluster.edit({"maintenance.rebootWindow": window(24), "maintenance.drainTimeout": 60}).up()
    cluster.before = boots(cluster)
    for name in ("dev-control-1", "dev-control-2", "dev-general-1"):
        cluster.ssh(name, ASK)
    eventually(lambda: len(notes(cluster, "reboot-wanted")) == 3)
    cluster.ssh("dev-control-3", "systemctl restart keelyard-coordinate-reboots; sleep 5")
    assert notes(cluster, "cordoned") == set()
    assert "It gets one in the window" in cluster.run("keelyard", "status").stdout


def test_the_coordinator_may_do_no_more_than_its_work(cluster):
    asked = ("create pods --subresource=eviction", "get secrets -A", "create pods", "delete pods", "delete nodes")
    asked += ("update lease/kube-scheduler -n kube-system",)
    answers = [cluster.ssh("dev-control-1", f"{COORDINATOR} {what} || true").strip() for what in asked]
    assert answers == ["yes", "no", "no", "no", "no", "no"]
    assert cluster.ssh("dev-general-1", "ls /var/lib/keelyard | grep reboots || true") == ""


def test_in_the_window_those_that_asked_reboot_one_at_a_time_and_never_during_an_up(cluster):
    def watch(until):
        most = 0
        while not until():
            if cluster.works("kubectl", "--request-timeout=5s", "get", "nodes"):
                most = max(most, len(notes(cluster, "cordoned")))
            time.sleep(2)
        return most

    with cluster.under_load(), ThreadPoolExecutor() as pool:
        cluster.edit({"maintenance.rebootWindow": window(-1)}).up()
        eventually(lambda: notes(cluster, "cordoned"))
        run = pool.submit(cluster.edit({"pools.general.labels": {"during": "reboots"}}).up)
        eventually(
            lambda: (
                cluster.get("lease", "-n", "kube-system", "keelyard-maintenance")["spec"]["holderIdentity"]
                == "pulumi up"
            ),
            400,
        )
        assert notes(cluster, "cordoned") == set()
        assert "waiting for the reboot window" in run.result().text
        deadline = time.monotonic() + 600
        assert (
            watch(
                lambda: time.monotonic() > deadline or not notes(cluster, "reboot-wanted") | notes(cluster, "cordoned")
            )
            == 1
        )
    assert restarted(cluster, cluster.before) == {"dev-control-1", "dev-control-2", "dev-general-1"}
    cluster.assert_matches_file()


def test_no_control_plane_reboots_while_another_is_down_and_a_budget_is_kept(cluster):
    before = boots(cluster)
    (node,) = {pod["spec"]["nodeName"] for pod in cluster.get("pods", "-l", "app=hello")["items"][:1]}
    cluster.kubectl("patch", "pdb", "hello", "--type=merge", "-p", json.dumps({"spec": {"minAvailable": "100%"}}))
    cluster.inside("kill", "dev-control-3")
    eventually(lambda: "dev-control-3" not in (cluster.ready_nodes() or ["dev-control-3"]))
    for name in ("dev-control-1", node):
        cluster.ssh(name, ASK)
    eventually(lambda: notes(cluster, "reboot-skipped") == {node} and not notes(cluster, "cordoned"), 240)
    assert "disruption budget" in cluster.run("keelyard", "status", succeeds=None).stdout
    assert notes(cluster, "reboot-wanted") == {"dev-control-1", node}
    assert [cluster.boot_id(name) for name in ("dev-control-1", node)] == [before["dev-control-1"], before[node]]
    cluster.ssh("dev-control-1", "rm /run/reboot-required")
    cluster.inside("start", "dev-control-3")
    eventually(lambda: len(cluster.ready_nodes()) == 5)


def test_the_window_is_taken_away(cluster):
    cluster.edit({"maintenance.rebootWindow": GONE}).up()
    assert not cluster.works("kubectl", "get", "clusterrole", "keelyard-maintenance")
    assert cluster.ssh("dev-control-1", "systemctl list-units --plain --no-legend 'keelyard-*reboot*'") == ""
    assert notes(cluster, "reboot-wanted") == set()
    cluster.assert_settled()
