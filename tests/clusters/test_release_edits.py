"""A Hetzner cluster that the newest release built gains a gateway, a location, a reboot window and a new size."""

import pytest

from tests.support.cluster import Cluster
from tests.support.stack import eventually
from tests.support.stacks import SMALL

pytestmark = [pytest.mark.cluster, pytest.mark.release]
WORKER = "dev-general-1"


@pytest.fixture(scope="module")
def cluster(workspace, tmp_path_factory):
    resize = {"pools.general.serverType": "cpx32"}  # which the release accepts, and leaves undone
    return Cluster.released(workspace, SMALL, tmp_path_factory.mktemp("release"), resize)


def server(cluster, name):
    return next(one for one in cluster.at_hetzner("Server") if one["name"] == name)


def test_the_first_run_of_todays_code_takes_the_edits_and_restarts_nothing(cluster):
    old_kubeconfig = cluster.home.path / "old-kubeconfig"
    old_kubeconfig.write_text(cluster.outputs()["kubeconfig"])
    boots = cluster.boots()
    places = {"pools.general.locations": ["fsn1", "nbg1"], "pools.general.count": 2}
    cluster.edit({"hetzner.gateways": 2, "maintenance.rebootWindow": "daily 00:00-23:59 UTC", **places})
    assert "maintenance.resize" in cluster.up().text
    assert {name: cluster.boot_id(name) for name in boots} == boots
    assert [server(cluster, name)["location"] for name in (WORKER, "dev-general-2")] == ["fsn1", "nbg1"]
    assert server(cluster, WORKER)["serverType"] != "cpx32"
    cluster.kubectl("--kubeconfig", str(old_kubeconfig), "get", "nodes")
    cluster.assert_matches_file()


def test_its_node_is_resized_once_that_is_allowed(cluster):
    cluster.edit({"maintenance.resize": True}).up()
    assert server(cluster, WORKER)["serverType"] == "cpx32"
    cluster.assert_matches_file()
    cluster.assert_settled(refreshed=True)


def test_its_node_reboots_in_the_window(cluster):
    boot = cluster.boot_id(WORKER)
    cluster.ssh(WORKER, "touch /run/reboot-required")
    eventually(lambda: cluster.works("ssh", WORKER, "test ! -e /run/reboot-required"), 240)
    eventually(lambda: cluster.works("keelyard", "status"), 240)
    assert cluster.boot_id(WORKER) != boot


def test_its_gateway_may_be_lost(cluster):
    cluster.inside("kill", "dev-gateway")
    way_out = "curl -fs -m 2 -o /dev/null https://pkgs.k8s.io/core:/stable:/v1.34/deb/Release.key"
    eventually(lambda: cluster.works("ssh", "-oConnectTimeout=2", WORKER, way_out))
    assert len(cluster.ready_nodes()) == 3
