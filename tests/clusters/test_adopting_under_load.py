"""The cluster of the benchmark's by-hand.sh is adopted, upgraded and scaled, with clients at work."""

import pytest

from tests.support.by_hand import HandMade
from tests.support.stack import GONE

pytestmark = [pytest.mark.cluster, pytest.mark.release]
NAMES = {f"192.168.1.1{n}": f"dev-control-{n}" for n in (1, 2, 3)} | {
    f"192.168.1.2{n}": f"dev-general-{n}" for n in (1, 2)
}
PAGE = "http://hello.example.com"
SETTINGS = {
    "kubernetes": {"version": "1.33.4"},
    "apiEndpoint": {"host": "k8s.example.com"},
    "adopt": True,
    "pools": {
        "control": {"role": "control-plane", "hosts": {str(n): {"address": f"192.168.1.1{n}"} for n in (1, 2, 3)}},
        "general": {"hosts": {str(n): {"address": f"192.168.1.2{n}"} for n in (1, 2)}},
    },
}


@pytest.fixture(scope="module")
def cluster(workspace):
    cluster = HandMade(workspace, SETTINGS)
    cluster.make(NAMES, {"controlPlaneEndpoint": "k8s.example.com:6443", "networking": {"podSubnet": "10.244.0.0/16"}})
    cluster.deploy_page()
    cluster.keep_one_replica_up()
    cluster.inside("balance_ingress", "hello.example.com", [*NAMES][3:])
    return cluster


def test_it_is_adopted_with_no_pod_lost_and_no_kubeconfig_broken(cluster):
    assert "Adopt: dev-control-1" in cluster.preview().text
    before = cluster.containers()
    with cluster.under_load(PAGE):
        cluster.up()
    assert cluster.containers().items() >= before.items()
    cluster.kubectl("--kubeconfig", str(cluster.old_kubeconfig), "logs", "deployment/hello")
    cluster.assert_matches_file()
    cluster.run("keelyard", "status")
    cluster.assert_settled()


def test_it_is_upgraded_and_scaled(cluster):
    with cluster.under_load(PAGE):
        cluster.edit({"kubernetes.version": "1.34.3"}).up()
    assert cluster.kubelet_versions() == {"v1.34.3"}
    with cluster.under_load(PAGE):
        cluster.edit({"pools.general.hosts.3": {"address": "192.168.1.23"}, "pools.general.hosts.1": GONE}).up()
    cluster.assert_matches_file()
    cluster.kubectl("--kubeconfig", str(cluster.old_kubeconfig), "get", "nodes")
    assert cluster.on("dev-general-1", "ls /etc/kubernetes/kubelet.conf || true") == ""
