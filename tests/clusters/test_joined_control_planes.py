"""Control planes of a joined stack come and go, while the parent's etcd needs them for its quorum."""

import pytest

from tests.support.cluster import Cluster
from tests.support.stack import edited, eventually
from tests.support.stacks import PROXMOX

pytestmark = [pytest.mark.cluster, pytest.mark.long]

PARENT = "dev-control-1"


@pytest.fixture(scope="module")
def parent(workspace):
    pools = {"control": {**PROXMOX["pools"]["control"], "count": 1}}
    cluster = Cluster(workspace, edited(PROXMOX, {"pools": pools, "allowJoin": True}))
    cluster.up()
    return cluster


def joined(parent, **addresses):
    hosts = {name: {"address": address} for name, address in addresses.items()}
    settings = {
        "kubernetes": PROXMOX["kubernetes"],
        "join": {"stack": "acme/keelyard/dev"},
        "pools": {"control": {"role": "control-plane", "hosts": hosts}},
    }
    spare = Cluster(parent.workspace, settings, "spare")
    spare.up()
    assert parent.etcd_members() == {PARENT, *(f"spare-control-{name}" for name in hosts)}
    return spare


def test_a_parent_that_takes_no_login_keeps_its_quorum(parent):
    spare = joined(parent, a="192.168.1.60")
    # For the next test, in which this host joins again.
    renewal = "chmod -x /var/lib/keelyard/bin/renew-certificates && ! systemctl start keelyard-renew-certificates"
    spare.run("keelyard", "--stack", "spare", "ssh", "control-a", renewal)
    parent.ssh(PARENT, "sudo systemctl stop ssh.socket ssh.service")
    assert not parent.works("ssh", PARENT, "true")
    spare.destroy()
    parent.kubectl("create", "configmap", "written-afterwards")
    assert parent.etcd_members() == {PARENT}
    assert parent.nodes().keys() == {PARENT}

    parent.inside("kill", PARENT)
    parent.inside("start", PARENT)
    eventually(lambda: parent.works("keelyard", "status"))


def test_a_host_joins_again_though_a_unit_had_failed_when_it_was_reset(parent):
    joined(parent, a="192.168.1.60")
    assert "spare-control-a" in parent.ready_nodes()


def test_a_folder_that_containerd_left_retires_no_control_plane(parent):
    parent.ssh(PARENT, "sudo mkdir /var/lib/keelyard/retire")
    eventually(lambda: "retire" not in parent.ssh(PARENT, "sudo ls /var/lib/keelyard"))
    assert "kube-apiserver.yaml" in parent.ssh(PARENT, "sudo ls /etc/kubernetes/manifests")
    assert parent.ssh(PARENT, "systemctl is-active keelyard-retire.path") == "active\n"


def test_a_silent_parent_stops_a_destroy_until_it_is_said_to_be_gone(parent):
    spare = joined(parent, a="192.168.1.60", b="192.168.1.61")
    parent.inside("kill", PARENT)
    eventually(lambda: parent.works("kubectl", "--request-timeout=3s", "get", "--raw", "/readyz"))
    assert "None of the parent's control planes answers" in spare.destroy(succeeds=False).text
    assert not [step for step in spare.steps if step["name"].endswith("-release")]
    assert parent.works("kubectl", "get", "--raw", "/readyz")
    spare.run("pulumi", "destroy", "--yes", "--skip-preview", env={"KEELYARD_PARENT_IS_GONE": "true"})
    assert spare.resources() == []
