"""A cluster with other names, ranges, flags and network is adopted with the settings that the report gives."""

import json

import pytest

from tests.support.by_hand import HandMade
from tests.support.stack import GONE, eventually

pytestmark = [pytest.mark.cluster, pytest.mark.long]
NAMES = {"192.168.1.31": "zeus.lab.example", "192.168.1.32": "hera"}
SETTINGS = {
    "kubernetes": {"version": "1.33.4"},
    "apiEndpoint": {"host": "api.lab.example", "port": 8443},
    "adopt": True,
    "pools": {
        "control": {"role": "control-plane", "hosts": {"a": {"address": "192.168.1.31"}}},
        "metal": {"hosts": {"b": {"address": "192.168.1.32"}}},
    },
}
ENCRYPTION = {
    "apiVersion": "apiserver.config.k8s.io/v1",
    "kind": "EncryptionConfiguration",
    "resources": [
        {"resources": ["secrets"], "providers": [{"aescbc": {"keys": [{"name": "own", "secret": "a" * 43 + "="}]}}]}
    ],
}
PAGE = "http://hello.example.com"


def flags(**given):
    return [{"name": name.replace("_", "-"), "value": value} for name, value in given.items()]


KUBEADM = {
    "clusterName": "olympus",
    "controlPlaneEndpoint": "api.lab.example:8443",
    "networking": {"podSubnet": "172.20.0.0/16", "serviceSubnet": "172.21.0.0/20", "dnsDomain": "lab.kubernetes"},
    "apiServer": {
        "certSANs": ["old.lab.example"],
        "extraArgs": flags(event_ttl="3h", encryption_provider_config="/etc/enc/keys.json"),
        "extraVolumes": [{"name": "enc", "hostPath": "/etc/enc", "mountPath": "/etc/enc", "readOnly": True}],
    },
    "controllerManager": {"extraArgs": flags(terminated_pod_gc_threshold="50")},
    "etcd": {
        "local": {"dataDir": "/var/lib/etcd", "extraArgs": flags(heartbeat_interval="150", election_timeout="1500")}
    },
}


def as_strangers(objects):
    """The network and ingress are then none of Keelyard's."""
    return objects.replace("keelyard/role", "lab/role").replace("10.244.0.0/16", "172.20.0.0/16")


@pytest.fixture(scope="module")
def cluster(workspace):
    cluster = HandMade(workspace, SETTINGS)
    cluster.set_faults(
        vendorData="#cloud-config\n"
        + json.dumps({"bootcmd": [f"mkdir -p /etc/enc; echo '{json.dumps(ENCRYPTION)}' >/etc/enc/keys.json"]})
    )
    cluster.make(
        NAMES,
        KUBEADM,
        {"maxPods": 77},
        lambda objects: as_strangers(objects).replace('"keelyard/ingress": "true"', '"kubernetes.io/hostname": "hera"'),
    )
    cluster.set_faults()
    cluster.deploy_page()
    cluster.inside("balance_ingress", "hello.example.com", ["192.168.1.32"])
    cluster.kubectl("taint", "node", "zeus.lab.example", "mine=yes:PreferNoSchedule")
    cluster.kubectl("create", "secret", "generic", "old", "--from-literal=a=b")
    cluster.on("hera", "echo '# mine' >>/etc/containerd/config.toml")
    return cluster


def keep_kubeconfig(cluster):
    (cluster.home.path / "access/dev/kubeconfig").write_text(cluster.old_kubeconfig.read_text())


def test_the_report_names_all_that_differs_and_its_settings_match(cluster):
    report = cluster.refuses({"apiEndpoint": GONE, "kubernetes.version": "1.34.3"})
    print(report)
    assert "kubernetes.podCidr: is 10.244.0.0/16, and the cluster has 172.20.0.0/16" in report
    settings = cluster.take_settings_from(report).settings
    assert (settings["kubernetes"]["cni"], settings["kubernetes"]["kubelet"]["maxPods"]) == ("none", 77)
    assert "Adopt: zeus.lab.example, hera" in cluster.preview().text


def test_an_adoption_that_is_given_up_halfway_wipes_nothing(cluster):
    cluster.set_faults(steps={"create hera-join": "before"})
    cluster.before = cluster.containers()
    cluster.up(succeeds=False)
    cluster.set_faults()
    assert "in the middle of an adoption" in cluster.refuses({"kubernetes.version": "1.34.3"})
    keep_kubeconfig(cluster)
    cluster.run("pulumi", "destroy", "--yes", succeeds=False)
    assert cluster.ready_nodes() == {*NAMES.values()}


def test_it_keeps_its_names_settings_secrets_and_pods(cluster):
    cluster.up()
    cluster.assert_matches_file()
    assert cluster.containers().items() >= cluster.before.items()
    assert "--event-ttl=3h" in cluster.flags_of("zeus.lab.example", "kube-apiserver")
    assert cluster.get("secret", "old")["data"] == {"a": "Yg=="}
    assert "mine:PreferNoSchedule" in cluster.taints("zeus.lab.example")
    cluster.kubectl("--kubeconfig", str(cluster.old_kubeconfig), "--tls-server-name=old.lab.example", "get", "nodes")
    cluster.run("keelyard", "status")
    cluster.assert_settled()


def test_it_is_scaled_and_upgraded(cluster):
    control = {name: {"address": f"192.168.1.{number}"} for name, number in (("c", 33), ("d", 34))}
    with cluster.under_load(PAGE, cut=True):  # the sandbox restarts the user's balancer to give it new targets
        cluster.edit({f"pools.control.hosts.{name}": host for name, host in control.items()}).up()
    with cluster.under_load(PAGE, cut=True):  # the only worker is drained
        cluster.edit({"kubernetes.version": "1.34.3"}).up()
        eventually(lambda: cluster.works("curl", "-fs", PAGE))
    cluster.assert_matches_file()
    assert {node["status"]["capacity"]["pods"] for node in cluster.nodes().values()} == {"77"}
    assert cluster.get("secret", "old")["data"] == {"a": "Yg=="}
    assert cluster.on("hera", "tail -n 1 /etc/containerd/config.toml") == "# mine\n"


def test_once_it_is_unprotected_destroy_resets_it(cluster):
    assert "`pulumi destroy` deletes the cluster" in cluster.edit({"protect": False}).up().text
    cluster.destroy()
    assert cluster.on("zeus.lab.example", "ls /var/lib/etcd/member || true") == ""
