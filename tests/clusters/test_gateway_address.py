"""A registry blocks the gateway's public address, and one edit gives it a new one."""

import pytest

from tests.support.cluster import Cluster
from tests.support.stack import edited
from tests.support.stacks import SMALL

pytestmark = [pytest.mark.cluster, pytest.mark.long]

NODE = "dev-control-1"


def test_the_cluster_is_reached_at_the_new_address_and_no_node_restarts(workspace):
    cluster = Cluster(workspace, edited(SMALL, {"pools.general.count": 0, "addons.metricsServer": False}))
    cluster.up()
    old, boot = cluster.outputs()["natAddress"], cluster.boot_id(NODE)
    flannel = cluster.get("daemonset", "-n", "kube-flannel", "flannel")["metadata"]["uid"]

    cluster.set_faults(blocked={"registry.k8s.io": [old]})
    said = cluster.edit({"pools.general.count": 1}).up(succeeds=False).text
    assert "failed while pulling images" in said
    assert "docs/hetzner.md#a-blocked-address" in said

    # A new add-on in the same run meets the API at its new address, maybe before the certificate names that.
    cluster.edit({"hetzner.addressRotation": 1, "addons.metricsServer": True}).up()
    new = cluster.outputs()["natAddress"]
    assert [address["ipAddress"] for address in cluster.at_hetzner("PrimaryIp")] == [new] != [old]
    assert new in cluster.kubectl("config", "view", "--minify")
    cluster.assert_matches_file()
    cluster.get("deployment", "-n", "kube-system", "metrics-server")
    assert cluster.boot_id(NODE) == boot
    assert cluster.get("daemonset", "-n", "kube-flannel", "flannel")["metadata"]["uid"] == flannel
    cluster.ssh(NODE, "curl -fs -m 5 https://pkgs.k8s.io/core:/stable:/v1.34/deb/Release.key")
    cluster.assert_settled()
