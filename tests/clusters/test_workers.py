"""Workers and the gateway come and go, with clients at work."""

import pytest

from tests.support.cluster import Cluster
from tests.support.stack import GONE, eventually
from tests.support.stacks import SMALL

pytestmark = [pytest.mark.cluster, pytest.mark.long]

LOCAL_VOLUME = """
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /mnt}
  nodeAffinity:
    required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [NODE]}]}]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: precious}
spec: {accessModes: [ReadWriteOnce], storageClassName: "", volumeName: disk, resources: {requests: {storage: 1Gi}}}
"""


@pytest.fixture(scope="module")
def cluster(workspace):
    return Cluster.serving(workspace, SMALL)


def test_a_server_that_was_deleted_by_hand_comes_back(cluster):
    cluster.inside("delete_at_hetzner", "Server", {"name": "dev-general-1"})
    cluster.up("--refresh")
    cluster.assert_matches_file()
    assert cluster.get("node", "dev-general-1")["metadata"]["labels"]["keelyard/pool"] == "general"


def test_the_gateway_is_replaced(cluster):
    changes = cluster.up("--replace", cluster.urn("Server", "dev-gateway")).changes
    assert "replaced dev-gateway" in changes
    assert {change for change in changes if "dev-gateway" not in change} == set()
    cluster.ssh("dev-general-1", "curl -fs -m 5 https://pkgs.k8s.io/core:/stable:/v1.34/deb/Release.key")


def test_a_renamed_pool_gets_new_nodes_before_the_old_drain(cluster):
    cluster.page()
    with cluster.under_load():
        cluster.edit({"pools.general": GONE, "pools.apps": {"count": 1}}).up()
    cluster.assert_matches_file()


def test_a_budget_or_a_local_volume_stops_a_removal_until_each_is_named(cluster):
    cluster.kubectl("patch", "pdb", "hello", "-p", '{"spec": {"minAvailable": 2}}')
    said = cluster.edit({"pools.apps.count": 0, "maintenance.drainTimeout": "5s"}).up(succeeds=False).text
    assert "default/hello-" in said
    assert "violate the pod's disruption budget" in said
    assert cluster.run("keelyard", "ssh", "dev-apps-1", "hostname").stdout == "dev-apps-1\n"

    cluster.edit({"pools.apps.count": 1}).up()
    cluster.assert_matches_file()

    cluster.apply(LOCAL_VOLUME.replace("NODE", "dev-apps-1"))
    eventually(lambda: cluster.get("pv", "disk")["status"]["phase"] == "Bound")
    assert "default/precious" in cluster.edit({"pools.apps.count": 0}).up(succeeds=False).text

    assert "default/precious" in cluster.edit({"maintenance.forceDrain": True}).up(succeeds=False).text
    cluster.edit({"maintenance.allowDataLoss": "default/precious"}).up()
    cluster.assert_matches_file()


def test_with_no_workers_the_control_plane_serves(cluster):
    assert cluster.taints("dev-control-1") == set()
    assert "Hello" in cluster.page()


def test_the_kubeconfig_and_the_addons_are_the_first_ones(cluster):
    assert cluster.lasting_parts() == cluster.first
    cluster.assert_settled()
