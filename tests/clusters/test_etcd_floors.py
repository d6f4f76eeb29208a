"""The way to etcd's next minor for control planes that are replaced, and a restore in the middle of it."""

import pytest

from tests.support.cluster import Cluster
from tests.support.stack import GONE, edited
from tests.support.stacks import PROXMOX

pytestmark = [pytest.mark.cluster, pytest.mark.long]

CONTROL = {"role": "control-plane", "nodes": [1], "firstAddress": "192.168.1.11/24"}


@pytest.fixture(scope="module")
def cluster(workspace):
    cluster = Cluster(workspace, edited(PROXMOX, {"kubernetes.version": "1.33.4", "pools": {"control": CONTROL}}))
    cluster.up()
    cluster.first_snapshot = snapshot(cluster, "dev-control-1")
    return cluster


def snapshot(cluster, node):
    return cluster.ssh(node, "sudo /var/lib/keelyard/bin/backup").strip()


def test_an_upgrade_that_replaces_an_old_member_stops_before_it_begins(cluster):
    said = cluster.edit({"kubernetes.version": "1.34.3", "pools.control.nodes": [2]}).up(succeeds=False).text
    assert "etcd on dev-control-1 is 3.5.21" in said
    assert cluster.etcd_members() == {"dev-control-1"}


def test_a_restore_that_would_leave_the_old_cluster_running_stops_nothing(cluster):
    cluster.edit({"kubernetes.version": "1.33.4", "restore.snapshot": cluster.first_snapshot})
    assert "beside the restored one, on dev-control-1" in cluster.up(succeeds=False).text
    assert not [step for step in cluster.steps if step["name"].endswith("-halt")]
    assert cluster.etcd_members() == {"dev-control-1"}


def test_bridge_etcd_also_raises_a_control_plane_that_joins_in_the_same_run(cluster):
    cluster.edit({"restore": GONE, "maintenance.bridgeEtcd": True}).up()
    cluster.assert_matches_file()
    assert cluster.etcd_versions() == {"3.5.30"}  # which stands in for 3.5.26
    cluster.assert_settled()


def test_a_restore_finishes_an_upgrade_that_failed_before_it_installed_kubeadm(cluster):
    cluster.kubectl("create", "configmap", "before")
    taken = snapshot(cluster, "dev-control-2")
    cluster.kubectl("create", "configmap", "after")
    cluster.edit({"pools.general": {"count": 1}}).up()  # a worker that the snapshot doesn't know
    cluster.set_faults(steps={"update dev-control-2-upgrade-node": "before"})
    assert "injected failure" in cluster.edit({"kubernetes.version": "1.34.3"}).up(succeeds=False).text
    assert cluster.ssh("dev-control-2", "kubeadm version -o short") == "v1.33.4\n"

    cluster.edit({"restore.snapshot": taken}).up()
    cluster.assert_matches_file()
    assert cluster.etcd_versions() == {"3.6.5"}
    assert {item["metadata"]["name"] for item in cluster.get("configmaps")["items"]} == {"before", "kube-root-ca.crt"}
    assert cluster.get("node", "dev-general-1")["status"]["nodeInfo"]["kubeletVersion"] == "v1.34.3"
    cluster.deploy_page()
