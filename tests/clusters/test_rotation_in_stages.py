"""A joined stack follows a rotation phase by phase, and nodes join while both CAs are trusted."""

import pytest

from tests.support.cluster import BARE, Cluster
from tests.support.stack import GONE, edited
from tests.support.stacks import PROXMOX

pytestmark = [pytest.mark.cluster, pytest.mark.long]

HOST = "spare-extra-a"
SPARE = {
    "kubernetes": PROXMOX["kubernetes"],
    "maintenance": {"securityUpdates": False},
    "join": {"stack": "acme/keelyard/dev"},
    "pools": {"extra": {"hosts": {"a": {"address": "192.168.1.60"}}}},
}


@pytest.fixture(scope="module")
def parent(workspace):
    own = {"pools.control.count": 1, "pools.general.count": 0, "allowJoin": True}
    cluster = Cluster(workspace, edited(PROXMOX, {**BARE, **own}))
    cluster.up()
    cluster.note("first")
    cluster.old = cluster.home.path / "old-kubeconfig"
    cluster.old.write_text(cluster.outputs()["kubeconfig"])
    return cluster


@pytest.fixture(scope="module")
def spare(parent):
    cluster = Cluster(parent.workspace, SPARE, "spare")
    cluster.up()
    return cluster


def works(cluster, kubeconfig):
    return cluster.works("kubectl", "--kubeconfig", kubeconfig, "--request-timeout=10s", "get", "nodes")


def assert_every_kubelet_answers(cluster):
    for pod in cluster.kubectl("get", "pods", "-n", "kube-flannel", "-o", "name").split():
        assert cluster.kubectl("logs", "-n", "kube-flannel", pod)


def test_a_new_encryption_key_alone_restarts_no_etcd(parent):
    before = parent.etcd_processes()
    parent.edit({"kubernetes.encryptionRotation": 1}).up()
    assert "k8s:enc:secretbox:v1:keelyard-2-" in parent.etcdctl(
        "get", "/registry/secrets/default/first", "-w", "fields"
    )
    assert parent.etcd_processes() == before


def test_a_joined_stack_that_is_behind_stops_the_rotation_by_name(parent, spare):
    said = parent.edit({"kubernetes.caRotation": 1}).up(succeeds=False).text
    assert f"stops after the phase `trust`, as the joined stack spare is behind ({HOST})" in said
    parent.fetched = parent.home.path / "fetched-in-the-pause"
    parent.fetched.write_text(parent.run("keelyard", "kubeconfig").stdout)
    assert works(parent, parent.old) and works(parent, parent.fetched)
    spare.up()


def test_in_the_pause_after_the_switch_a_control_plane_joins_and_both_kubeconfigs_work(parent):
    parent.edit({"kubernetes.caRotationStopAfter": "switch"}).up()
    assert works(parent, parent.old) and works(parent, parent.fetched)
    assert_every_kubelet_answers(parent)
    parent.edit({"pools.control.count": 3}).up()
    assert parent.etcd_members() == {f"dev-control-{number}" for number in (1, 2, 3)}


def test_once_both_stacks_have_dropped_the_old_ca_only_the_new_kubeconfig_works(parent, spare):
    spare.up()
    parent.edit({"kubernetes.caRotationStopAfter": GONE}).up()
    assert not works(parent, parent.old) and works(parent, parent.fetched)
    assert "The joined stack spare has not followed" in parent.run("keelyard", "status", succeeds=False).stdout
    spare.up()
    assert spare.ssh(HOST, "grep -c BEGIN /etc/kubernetes/pki/ca.crt") == "1\n"
    parent.run("keelyard", "status")
    assert_every_kubelet_answers(parent)
    assert parent.notes() == {"first"}
    spare.destroy()
    parent.assert_matches_file()
