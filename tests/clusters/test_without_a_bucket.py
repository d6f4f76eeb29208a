"""With no bucket, snapshots outlast the one control plane. Its worker is prepared, and is reached through sudo."""

import pytest

from tests.support import released
from tests.support.cluster import Cluster
from tests.support.stack import ROOT, edited
from tests.support.stacks import PROXMOX

pytestmark = [pytest.mark.cluster, pytest.mark.long]

WORKER = "dev-general-1"
WITHOUT_COPIES = 2  # the last release that made none
LIGHT = {
    "kubernetes.networkPolicy": False,
    "ingress.controller": "none",
    "pools": {
        "control": {"role": "control-plane", "nodes": [1], "firstAddress": "192.168.1.11/24"},
        "general": {"count": 1, "prepared": True, "template": 9100, "firstAddress": "192.168.1.21/24"},
    },
}


@pytest.fixture(scope="module")
def cluster(workspace, tmp_path_factory):
    release = released.checkout(WITHOUT_COPIES, tmp_path_factory.mktemp("release"))
    cluster = Cluster(workspace, edited(PROXMOX, LIGHT), project=release)
    cluster.up()
    cluster.project = ROOT
    cluster.snapshots = []
    return cluster


def note_and_back_up(cluster, note):
    cluster.kubectl("create", "configmap", note)
    cluster.snapshots.append(cluster.run("keelyard", "backup", "now").stdout.strip())


def held(cluster):
    return sorted(cluster.ssh(WORKER, "echo snapshots | sudo /var/lib/keelyard/bin/holder").split()[1:])


def test_a_control_plane_of_an_earlier_release_hands_its_snapshots_over_as_it_is_replaced(cluster):
    note_and_back_up(cluster, "released")
    cluster.edit({"pools.control.nodes": [2]}).up()
    assert cluster.run("keelyard", "backup", "list").stdout.split() == held(cluster) == cluster.snapshots


def test_the_worker_gets_an_encrypted_copy_by_a_key_that_can_do_nothing_else(cluster):
    note_and_back_up(cluster, "copied")
    assert held(cluster) == cluster.snapshots
    cluster.ssh(WORKER, "! sudo grep -rlE '/registry/|RESTIC_PASSWORD' /var/lib/keelyard")

    login = "sudo ssh -n -i /var/lib/keelyard/copies.key -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
    for words, refusal in (("id", "only carries copies"), ("-W 127.0.0.1:22", "administratively prohibited")):
        assert refusal in cluster.ssh("dev-control-2", f"! {login} keelyard@192.168.1.21 {words} 2>&1")


def test_status_says_when_the_newest_snapshot_has_no_copy(cluster):
    cluster.ssh(WORKER, "sudo chmod -x /var/lib/keelyard/bin/holder")
    note_and_back_up(cluster, "uncopied")
    said = cluster.run("keelyard", "status", succeeds=False).stdout
    cluster.ssh(WORKER, "sudo chmod u+x /var/lib/keelyard/bin/holder")
    assert "dev-control-2: Its newest snapshot has no copy on another machine" in said


def test_one_that_is_lost_is_restored_from_the_worker(cluster):
    note_and_back_up(cluster, "last")
    cluster.kubectl("create", "configmap", "too-late")
    cluster.inside("kill", "dev-control-2")
    assert cluster.run("keelyard", "backup", "list", succeeds=False).stdout.split() == cluster.snapshots

    said = cluster.edit({"pools.control.nodes": [3], "restore.snapshot": "latest"}).up().text
    assert f"goes back to {cluster.snapshots[-1]}" in said
    notes = {item["metadata"]["name"] for item in cluster.get("configmaps")["items"]}
    assert notes == {"released", "copied", "uncopied", "last", "kube-root-ca.crt"}
    assert cluster.ssh("dev-control-3", "sudo /var/lib/keelyard/bin/backup list").split() == cluster.snapshots
    assert cluster.ssh(WORKER, "sudo ls /var/lib/keelyard/held | cut -d_ -f1").split() == ["dev-control-3"]
    assert "no copy" not in cluster.run("keelyard", "status", succeeds=None).stdout
