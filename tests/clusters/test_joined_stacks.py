"""Another stack's hosts join and leave, while the parent's etcd needs them for its quorum.

The parent is one VM, from a template that is shaped like NixOS, and its pod network comes from its apps.
"""

import pytest
import yaml

from components.addons import manifests
from components.config import parse
from tests.support.cluster import BARE, Cluster
from tests.support.stack import GONE, eventually
from tests.support.stacks import PROXMOX

pytestmark = [pytest.mark.cluster, pytest.mark.long]

PARENT = "dev-control-1"
STORAGE = {"kernelModules": ["iscsi_tcp"], "labels": {"longhorn": True}, "hosts": {"b": {"address": "b.lan"}}}


@pytest.fixture(scope="module")
def parent(workspace, tmp_path_factory):
    folder = tmp_path_factory.mktemp("apps")
    network = dict(manifests.for_stack(parse(PROXMOX, default_name="dev"), None))["flannel"]
    (folder / "network.yaml").write_text(yaml.safe_dump_all(network).replace("keelyard/role", "mine"))
    own = {"pools.general.count": 0, "allowJoin": True, "kubernetes.cni": "none", "apps.manifests": str(folder)}
    return Cluster.from_example(workspace, "nixos/Pulumi.nixos.yaml").edit({**BARE, **own})


@pytest.fixture(scope="module")
def spare(parent):
    host = {"address": "192.168.1.60", "hostKey": "set by the sandbox"}
    control = {"role": "control-plane", "taints": ["failover=only:NoSchedule"], "hosts": {"a": host}}
    settings = {
        "kubernetes": PROXMOX["kubernetes"],
        "maintenance": {"securityUpdates": False},
        "join": {"stack": "acme/keelyard/dev"},
        "pools": {"control": control, "storage": STORAGE},
    }
    return Cluster(parent.workspace, settings, "spare")


def test_all_that_the_template_lacks_is_named_at_once(parent):
    parent.configure()  # makes the template, with the example's version
    wrong = {
        "kubernetes.version": "1.33.4",
        "pools.control.kernelModules": ["zfs"],
        "pools.control.sysctls": {"net.core.somaxconn": 7},
    }
    said = parent.edit(wrong).up(succeeds=False).text
    parent.edit({**dict.fromkeys(wrong, GONE), "kubernetes.version": "1.34.3"})
    lacks = (
        "kubeadm is 1.34.3, not 1.33.4",
        "kubelet is 1.34.3",
        "zfs is not loaded",
        "net.core.somaxconn=7 is not set",
    )
    assert [words for words in lacks if words not in said] == []


def test_a_network_from_the_apps_makes_the_node_ready_and_cant_be_swapped(parent):
    parent.up()
    parent.assert_matches_file()
    assert "mine" in parent.get("daemonset", "-n", "kube-flannel", "flannel")["metadata"]["labels"]
    assert "kubernetes.cni: was none" in parent.refuses({"kubernetes.cni": GONE, "apps": GONE})
    parent.assert_settled(refreshed=True)


def test_a_prepared_node_is_not_upgraded_in_place(parent):
    assert "give the pool new numbers" in parent.refuses({"kubernetes.version": "1.35.1"})


def test_a_second_stack_joins(parent, spare):
    assert "etcd will have 2 members" in spare.up().text
    assert parent.etcd_members() == {PARENT, "spare-control-a"}
    assert parent.ready_nodes() == {PARENT, "spare-control-a", "spare-storage-b"}
    assert "failover:NoSchedule" in parent.taints("spare-control-a")
    assert parent.get("node", "spare-storage-b")["metadata"]["labels"]["longhorn"] == "true"
    spare.assert_settled()


def test_a_run_of_the_parent_leaves_its_nodes_alone(parent):
    parent.edit({"admin.rotation": 1}).up()
    assert parent.etcd_members() == {PARENT, "spare-control-a"}
    assert "spare-storage-b" in parent.ready_nodes()


def test_a_parent_that_takes_no_login_keeps_its_quorum(parent, spare):
    # For a later test, in which this host joins again.
    renewal = "chmod -x /var/lib/keelyard/bin/renew-certificates && ! systemctl start keelyard-renew-certificates"
    spare.run("keelyard", "--stack", "spare", "ssh", "control-a", renewal)
    parent.ssh(PARENT, "systemctl stop ssh.socket ssh.service")
    assert not parent.works("ssh", PARENT, "true")
    spare.destroy()
    parent.kubectl("create", "configmap", "written-afterwards")
    assert parent.etcd_members() == {PARENT}
    assert parent.nodes().keys() == {PARENT}


def test_a_prepared_node_keeps_its_address_and_timers_over_a_power_cut(parent):
    parent.inside("kill", PARENT)
    parent.inside("start", PARENT)
    eventually(lambda: parent.works("keelyard", "status"))
    parent.ssh(PARENT, "! touch /etc/x && systemctl is-active keelyard-backup.timer && /var/lib/keelyard/bin/backup")


def test_a_folder_that_containerd_left_retires_no_control_plane(parent):
    parent.ssh(PARENT, "mkdir /var/lib/keelyard/retire")
    eventually(lambda: "retire" not in parent.ssh(PARENT, "ls /var/lib/keelyard"))
    assert "kube-apiserver.yaml" in parent.ssh(PARENT, "ls /etc/kubernetes/manifests")
    assert parent.ssh(PARENT, "systemctl is-active keelyard-retire.path") == "active\n"


def test_a_host_joins_again_though_a_unit_had_failed_when_it_was_reset(parent, spare):
    spare.edit({"pools.storage": GONE, "pools.control.hosts.c": {"address": "192.168.1.61"}}).up()
    assert parent.etcd_members() == parent.ready_nodes() == {PARENT, "spare-control-a", "spare-control-c"}


def test_the_api_moves_when_its_holder_loses_power(parent):
    assert parent.ssh(PARENT, "ip -brief address show to 192.168.1.10/32")
    with parent.under_load(url=""):
        eventually(lambda: len(parent.kubectl("get", "configmaps", "-l", "probe", "-o", "name").split()) > 10)
        parent.inside("kill", PARENT)
        eventually(lambda: parent.works("kubectl", "--request-timeout=2s", "create", "configmap", "after-the-cut"), 60)


def test_a_silent_parent_stops_a_destroy_until_it_is_said_to_be_gone(parent, spare):
    assert "None of the parent's control planes answers" in spare.destroy(succeeds=False).text
    assert not [step for step in spare.steps if step["name"].endswith("-release")]
    assert parent.works("kubectl", "get", "--raw", "/readyz")
    spare.run("pulumi", "destroy", "--yes", "--skip-preview", env={"KEELYARD_PARENT_IS_GONE": "true"})
    assert spare.resources() == []
