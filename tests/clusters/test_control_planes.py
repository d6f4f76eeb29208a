"""Control planes come and go, with clients at work."""

import pytest

from tests.support.cluster import Cluster
from tests.support.stacks import SMALL

pytestmark = [pytest.mark.cluster, pytest.mark.long]


@pytest.fixture(scope="module")
def cluster(workspace):
    return Cluster.serving(workspace, SMALL)


def control_planes(cluster, *keys):
    return cluster.edit({"pools.control": {"role": "control-plane", "nodes": list(keys)}})


def test_a_lone_control_plane_moves_to_a_new_machine(cluster):
    with cluster.under_load():
        control_planes(cluster, 2).up()
    cluster.assert_matches_file()


def test_a_scale_up_that_failed_halfway_is_undone(cluster):
    cluster.set_faults(steps={"create dev-control-4-join": "before"})
    control_planes(cluster, 2, 3, 4).up(succeeds=False)
    assert cluster.etcd_members() == {"dev-control-2", "dev-control-3"}
    control_planes(cluster, 2).up()
    cluster.assert_matches_file()


def test_control_planes_go_from_one_to_three_to_five_and_back_to_three(cluster):
    for keys in ((1, 2, 3), (1, 2, 3, 4, 5), (1, 2, 3)):
        with cluster.under_load():
            control_planes(cluster, *keys).up()
        cluster.assert_matches_file()
    cluster.assert_settled()


def test_the_first_control_plane_is_replaced_alive(cluster):
    with cluster.under_load():
        control_planes(cluster, 2, 3, 4).up()
    cluster.assert_matches_file()


def test_the_first_control_plane_is_replaced_dead(cluster):
    with cluster.under_load():
        cluster.inside("kill", "dev-control-2")
        control_planes(cluster, 3, 4, 5).up()
    cluster.assert_matches_file()


def test_a_dead_first_control_plane_blocks_no_new_worker_and_is_rebuilt(cluster):
    cluster.inside("kill", "dev-control-3")
    cluster.edit({"pools.general.count": 2}).up()
    assert "dev-general-2" in cluster.ready_nodes()
    with cluster.under_load():
        cluster.up("--replace", cluster.urn("Server", "dev-control-3"))
    cluster.assert_matches_file()


def test_three_control_planes_become_one(cluster):
    with cluster.under_load():
        control_planes(cluster, 5).up()
    cluster.assert_matches_file()


def test_the_kubeconfig_and_the_addons_are_the_first_ones(cluster):
    assert cluster.lasting_parts() == cluster.first
    cluster.assert_settled()
