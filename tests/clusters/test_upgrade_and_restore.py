"""Day two in short, on Proxmox VMs like Ubuntu 26.04's: a restore, an upgrade, and two more kinds of node."""

import json

import pytest

from tests.support import package_keys
from tests.support.cluster import Cluster
from tests.support.stack import edited
from tests.support.stacks import PROXMOX

pytestmark = pytest.mark.cluster

BACKUP = "/var/lib/keelyard/bin/backup"
WATCH = "while sleep 0.3; do echo $$(pidof kube-apiserver)/$$(pidof etcd); done >/run/watch"
PROXY = ("get", "configmap", "-n", "kube-system", "kube-proxy", "-o", "json")
CONTROL = {"role": "control-plane", "count": 1, "firstAddress": "192.168.1.11/24"}
NUC = {"address": "192.168.1.50", "user": "ops", "port": 2222, "jump": {"address": "192.168.1.49", "user": "hop"}}


@pytest.fixture(scope="module")
def cluster(workspace):
    """1.33's repository has only an expired copy of the packages' key, and 1.35's has the renewal."""
    cluster = Cluster(workspace, edited(PROXMOX, {"kubernetes.version": "1.33.4", "pools": {"control": CONTROL}}))
    expired, renewed = package_keys.copies_of_the_sandboxes(workspace.home.path)
    keys = {"33": expired, "34": expired, "35": renewed}
    files = {f"pkgs.k8s.io/core:/stable:/v1.{minor}/deb/Release.key": str(key) for minor, key in keys.items()}
    cluster.set_faults(ubuntu=True, files=files)
    cluster.up()
    return cluster


def notes(cluster):
    return {item["metadata"]["name"] for item in cluster.get("configmaps")["items"]} - {"kube-root-ca.crt"}


def test_it_comes_up_on_rust_tools_with_a_key_from_a_newer_minor(cluster):
    cluster.assert_matches_file()
    assert "sudo-rs" in cluster.ssh("dev-control-1", "sudo --version 2>&1")
    assert cluster.ssh("dev-control-1", "readlink /usr/bin/df") == "coreutils\n"
    assert "v1.35/deb/Release.key" in cluster.ssh("dev-control-1", "sudo cat /var/log/keelyard/prepare.log")


def test_a_damaged_snapshot_stops_nothing_and_is_not_blamed_on_the_disk(cluster):
    store = f"sed '/^case /,$d' {BACKUP}; echo 'create_own_repository; store $own $1 /etc/hosts by-hand'"
    damaged = "dev-control-1-20200101-000000"
    cluster.ssh("dev-control-1", f'sudo bash -c "$(sudo sh)" - {damaged}', stdin=store)
    etcd = cluster.etcd_processes()
    said = cluster.edit({"restore.snapshot": damaged}).up(succeeds=False).text
    assert "failed while unpacking the snapshot" in said
    assert "No control plane was stopped" in said
    assert "disk is full" not in said
    assert cluster.etcd_processes() == etcd
    assert cluster.ssh("dev-control-1", "systemctl is-active kubelet") == "active\n"


def test_a_restore_needs_no_etcdutl_in_an_image_that_has_none(cluster):
    cluster.kubectl("create", "configmap", "before")
    cluster.apply(cluster.kubectl(*PROXY).replace("strictARP: false", "strictARP: true"))
    snapshot = cluster.ssh("dev-control-1", f"sudo {BACKUP}").strip()
    cluster.kubectl("create", "configmap", "after")
    assert not cluster.works("kubectl", "exec", "-n", "kube-system", "etcd-dev-control-1", "--", "etcdutl", "version")
    cluster.edit({"restore.snapshot": snapshot}).up()
    assert notes(cluster) == {"before"}
    cluster.assert_matches_file()


def test_the_restore_kept_kube_proxys_settings(cluster):
    assert "strictARP: true" in json.loads(cluster.kubectl(*PROXY))["data"]["config.conf"]


def test_an_upgrade_takes_etcd_through_the_patch_that_its_next_minor_needs(cluster):
    assert cluster.etcd_versions() == {"3.5.21"}
    cluster.ssh("dev-control-1", f"sudo systemd-run --unit watch sh -c '{WATCH}'")
    cluster.upgrade = cluster.edit({"kubernetes.version": "1.34.3"}).up()
    assert cluster.etcd_versions() == {"3.6.5"}
    assert "to registry.k8s.io/etcd:3.5.26-0" in cluster.ssh(
        "dev-control-1", "sudo cat /var/log/keelyard/bridge-etcd.log"
    )
    assert cluster.get("node", "dev-control-1")["status"]["nodeInfo"]["kubeletVersion"] == "v1.34.3"


def test_no_api_server_outlived_its_etcd(cluster):
    """With kubeadm's own control-plane phase one does, and its requests stall (kubernetes/kubeadm#2991)."""
    seen = [
        line.split("/") for line in cluster.ssh("dev-control-1", "sudo systemctl stop watch; uniq /run/watch").split()
    ]
    servers = {server for server, _ in seen if server}
    assert len(servers) >= 3  # the first, and one after each change of etcd
    for server in servers:
        beside = [etcd for other, etcd in seen if other == server]
        assert len(beside[beside[0] == "" :]) == 1, seen  # it may start before its etcd


def test_the_upgrade_showed_its_phases_as_it_went(cluster):
    for words in ("dev-control-1-prepare updating", "unpacking the new kubeadm", "running kubeadm upgrade apply"):
        assert words in cluster.upgrade.stdout.partition("Diagnostics:")[0]


def test_a_prepared_node_and_an_existing_host_join(cluster):
    prepared = {"count": 1, "prepared": True, "template": 9001, "firstAddress": "192.168.1.31/24"}
    cluster.edit({"pools.nix": prepared, "pools.metal": {"hosts": {"nuc": NUC}}}).up()
    cluster.assert_matches_file()
    said = cluster.ssh("dev-nix-1", "command -v kubeadm apt-get; sudo touch /etc/x || echo read-only")
    assert said.split() == ["/opt/system/bin/kubeadm", "read-only"]


def test_both_hold_copies_of_the_snapshots(cluster):
    taken = cluster.ssh("dev-control-1", f"sudo {BACKUP} list").split()
    for holder in ("dev-nix-1", "dev-metal-nuc"):
        held = cluster.ssh(holder, "echo snapshots | sudo /var/lib/keelyard/bin/holder").split()[1:]
        assert sorted(held) == sorted(taken) != []


def test_destroy_leaves_only_the_templates_and_resets_the_host(cluster):
    cluster.destroy()
    assert cluster.home.read("proxmox")["vms"].keys() == {"9000", "9001"}
    left = "ls /var/lib/keelyard /etc/kubernetes/kubelet.conf; pgrep -x 'kubelet|keepalived'; apt-mark showhold"
    assert cluster.on_machine("dev-metal-nuc", left).stdout == ""
