"""Upgrades, new settings and reboots, node by node, with clients at work."""

import subprocess

import pytest

from tests.support.cluster import Cluster
from tests.support.stack import GONE, edited, eventually
from tests.support.stacks import HETZNER

pytestmark = [pytest.mark.cluster, pytest.mark.long]

CONTROL_PLANES = [f"dev-control-{key}" for key in (1, 2, 3)]
SETTINGS = {
    "kubernetes.apiServer": {
        "extraArgs": {"event-ttl": "2h"},
        "extraSans": ["k8s.example.com"],
        "admissionPlugins": ["NamespaceAutoProvision"],
        "oidc": {"issuerUrl": "https://id.example.com", "clientId": "a b; $(c) 'd'"},
        "auditPolicy": {"rules": [{"level": "Metadata", "resources": [{"resources": ["namespaces"]}]}]},
    },
    "kubernetes.controllerManager": {"extraArgs": {"terminated-pod-gc-threshold": 99}},
    "kubernetes.scheduler": {"extraArgs": {"v": 1}},
    "kubernetes.etcd": {"extraArgs": {"quota-backend-bytes": 4294967296}},
    "kubernetes.kubelet": {"maxPods": 77},
    "kubernetes.registryMirrors": {"images.example.com": "https://registry-1.docker.io"},
    "pools.general.kernelModules": ["iscsi_tcp"],
    "pools.general.sysctls": {"net.core.somaxconn": 1234},
}
FLAGS = {
    "kube-apiserver": "--event-ttl=2h",
    "kube-controller-manager": "--terminated-pod-gc-threshold=99",
    "kube-scheduler": "--v=1",
    "etcd": "--quota-backend-bytes=4294967296",
}


@pytest.fixture(scope="module")
def cluster(workspace):
    return Cluster.serving(workspace, edited(HETZNER, {"kubernetes.version": "1.33.4"}))


def test_one_edit_upgrades_and_adds_a_node(cluster):
    proxy = cluster.kubectl("get", "configmap", "-n", "kube-system", "kube-proxy", "-o", "yaml")
    cluster.apply(proxy.replace("strictARP: false", "strictARP: true"))
    with cluster.under_load():
        cluster.edit({"kubernetes.version": "1.34.3", "pools.general.count": 3}).up()
    assert "strictARP: true" in cluster.get("configmap", "-n", "kube-system", "kube-proxy")["data"]["config.conf"]
    cluster.assert_matches_file()
    assert {node["status"]["nodeInfo"]["kubeletVersion"] for node in cluster.nodes().values()} == {"v1.34.3"}
    images = ("get", "pods", "-n", "kube-system", "-o", "jsonpath={..containers[*].image}")
    assert "1.33.4" not in cluster.kubectl(*images)
    assert "dev-control-1-20" in cluster.ssh("dev-control-1", "/var/lib/keelyard/bin/backup list")
    assert "kubelet" in cluster.ssh("dev-general-1", "apt-mark showhold")
    cluster.edit({"pools.general.count": 2}).up()
    cluster.assert_settled()


def has_settings(cluster):
    """Each setting as the running processes show it."""
    names = cluster.ssh(
        "dev-control-3", "openssl s_client -connect 127.0.0.1:6443 </dev/null 2>/dev/null | openssl x509 -noout -text"
    )
    pull = "timeout 20 crictl pull images.example.com/library/busybox:1.37"
    return {
        *(flag in cluster.flags_of(node, program) for node in CONTROL_PLANES for program, flag in FLAGS.items()),
        "k8s.example.com" in names,
        "--oidc-client-id=a b; $(c) 'd'" in " ".join(cluster.flags_of("dev-control-2", "kube-apiserver")),
        "NamespaceAutoProvision" in " ".join(cluster.flags_of("dev-control-2", "kube-apiserver")),
        *(node["status"]["capacity"]["pods"] == "77" for node in cluster.nodes().values()),
        cluster.ssh("dev-general-2", "sysctl -n net.core.somaxconn") == "1234\n",
        "iscsi_tcp" in cluster.ssh("dev-general-2", "cat /etc/modules-load.d/keelyard.conf"),
        cluster.works("ssh", "dev-general-2", pull),
        "event-ttl" in cluster.get("configmap", "-n", "kube-system", "kubeadm-config")["data"]["ClusterConfiguration"],
    }


def test_settings_reach_the_running_processes_and_go_again(cluster):
    with cluster.under_load():
        cluster.edit(SETTINGS).up()
    assert has_settings(cluster) == {True}
    assert '"resource":"namespaces"' in cluster.ssh("dev-control-1", "head -n 5 /var/log/kubernetes/audit/audit.log")
    cluster.edit(dict.fromkeys(SETTINGS, GONE)).up()
    assert has_settings(cluster) == {False}


def test_a_flag_that_stops_the_api_server_is_rolled_back_and_goes_no_further(cluster):
    untouched = cluster.ssh("dev-control-2", "pgrep -f ^kube-apiserver")
    with cluster.under_load():
        said = cluster.edit({"kubernetes.apiServer.extraArgs": {"no-such-flag": 1}}).up(succeeds=False).text
    assert "unknown flag: --no-such-flag" in said
    assert "--no-such-flag=1" not in cluster.flags_of("dev-control-1", "kube-apiserver")
    assert cluster.ssh("dev-control-2", "pgrep -f ^kube-apiserver") == untouched
    cluster.edit({"kubernetes.apiServer": GONE}).up()


def test_a_setting_that_stops_the_kubelet_is_rolled_back(cluster):
    said = cluster.edit({"pools.general.kubelet": {"maxPods": -1}}).up(succeeds=False).text
    assert "has its old ones again" in said
    assert "maxPods" in said
    cluster.edit({"pools.general.kubelet": GONE}).up()
    eventually(lambda: cluster.works("ssh", "dev-general-1", "curl -fs http://127.0.0.1:10248/healthz"))


def test_one_edit_reboots_every_machine_once(cluster):
    before = {name: cluster.boot_id(name) for name in cluster.machines()}
    with cluster.under_load():
        cluster.edit({"maintenance.reboot": "2027-01-01"}).up()
    assert [name for name, boot in before.items() if cluster.boot_id(name) == boot] == []
    cluster.assert_matches_file()
    cluster.assert_settled()


def test_security_updates_are_on_everywhere_and_spare_held_packages(cluster):
    for machine in ("dev-gateway", "dev-general-1"):
        assert 'Unattended-Upgrade "1"' in cluster.ssh(machine, "apt-config dump APT::Periodic")
        cluster.ssh(machine, "unattended-upgrade --dry-run")
    assert {"kubeadm", "kubelet", "containerd"} <= set(cluster.ssh("dev-general-1", "apt-mark showhold").split())


def test_admins_keys_come_and_go(cluster, tmp_path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    outputs = cluster.outputs()
    (tmp_path / "hosts").write_text(outputs["knownHosts"])
    login = [
        "ssh",
        "-F",
        "/dev/null",
        "-i",
        tmp_path / "key",
        "-o",
        f"UserKnownHostsFile={tmp_path}/hosts",
        "-o",
        "BatchMode=yes",
    ]
    login += ["-o", "HostKeyAlias=dev-gateway", f"root@{outputs['natAddress']}", "true"]
    cluster.edit({"ssh.authorizedKeys": [(tmp_path / "key.pub").read_text()]}).up()
    assert cluster.works(*login)
    assert "keelyard-admin" in cluster.ssh("dev-general-1", "cat .ssh/authorized_keys")
    cluster.edit({"ssh": GONE}).up()
    assert not cluster.works(*login)
    assert "keelyard-admin" not in cluster.ssh("dev-general-1", "cat .ssh/authorized_keys")
