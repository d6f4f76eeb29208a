"""Kubernetes 1.37 and the upgrade to it. The sandbox builds these releases from source."""

import pytest

from tests.support.cluster import Cluster
from tests.support.stack import GONE, edited
from tests.support.stacks import HETZNER, SMALL

pytestmark = [pytest.mark.cluster, pytest.mark.release]


def versions(cluster, field):
    return {node["status"]["nodeInfo"][field] for node in cluster.nodes().values()}


def test_the_same_cluster_comes_up_on_1_37_with_containerd_2(workspace):
    cluster = Cluster(workspace, edited(HETZNER, {"kubernetes": {"version": "1.37.3"}}))
    assert "containerd 1 is not supported" not in cluster.up().text
    cluster.assert_matches_file()
    assert versions(cluster, "kubeletVersion") == {"v1.37.3"}
    assert all(version.startswith("containerd://2.") for version in versions(cluster, "containerRuntimeVersion"))
    cluster.deploy_page()
    assert "over https" in cluster.page()
    cluster.destroy()


def test_1_36_upgrades_to_1_37_after_a_try_whose_kubelet_does_not_start(workspace):
    old = {"kubernetes.version": "1.36.8", "kubernetes.packages.containerd": "distribution"}
    cluster = Cluster(workspace, edited(SMALL, old))
    assert "not supported with Kubernetes 1.36.8, and runs on dev-control-1, dev-general-1" in cluster.up().text
    assert cluster.etcd_versions() == {"3.6.8"}
    cluster.deploy_page()
    said = cluster.edit({"kubernetes.version": "1.37.3", "kubernetes.kubelet.maxPods": -1}).up(succeeds=False).text
    assert "maxPods" in said
    assert "Hello" in cluster.page()
    assert versions(cluster, "kubeletVersion") == {"v1.36.8"}

    cluster.edit({"kubernetes.kubelet": GONE}).up()
    cluster.assert_matches_file()
    assert versions(cluster, "kubeletVersion") == {"v1.37.3"}
    assert "to registry.k8s.io/etcd:3.6.11-0" in cluster.ssh(
        "dev-control-1", "sudo cat /var/log/keelyard/bridge-etcd.log"
    )
    assert all(version.startswith("containerd://1.7.") for version in versions(cluster, "containerRuntimeVersion"))
    assert "Hello" in cluster.page()
    cluster.assert_settled()
