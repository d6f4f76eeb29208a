"""Control planes come, go and die. On the real engine, with recorded steps. The tests run in order."""

import pytest

from tests.support.stack import GONE, Stack
from tests.support.stacks import SMALL
from tools.sandbox import commands
from tools.sandbox.recorder import machines

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def stack():
    with commands.without_nodes() as workspace:
        stack = Stack(workspace, SMALL)
        stack.up()
        stack.first_kubeconfig = stack.outputs()["kubeconfig"]
        yield stack


def control_planes(stack, *keys):
    return stack.edit({"pools.control": {"role": "control-plane", "nodes": list(keys)}})


def assert_members_are(stack, *keys):
    names = {f"dev-control-{key}" for key in keys}
    assert stack.model().members.keys() == names
    assert {server["name"] for server in stack.at_hetzner("Server") if "control" in server["name"]} == names


def has_restored(stack):
    return any(step["name"] == "dev-restore" and step["operation"] != "delete" for step in stack.steps)


def hold_a_snapshot(stack, node, name):
    with stack.home.edit("recorded") as world:
        world["machines"][node].setdefault("snapshots", []).append(name)


def test_a_scale_up_that_failed_halfway_is_undone(stack):
    stack.set_faults(steps={"create dev-control-3-join": "before"})
    control_planes(stack, 1, 2, 3).up(succeeds=False)
    assert stack.model().members.keys() == {"dev-control-1", "dev-control-2"}
    control_planes(stack, 1).up()
    assert_members_are(stack, 1)


def test_they_go_to_five_and_lose_the_first_on_the_way_back_to_three(stack):
    for keys in ((1, 2, 3, 4, 5), (2, 3, 4)):
        control_planes(stack, *keys).up()
        assert_members_are(stack, *keys)
    assert stack.model().harm == []


def test_a_dead_first_control_plane_blocks_no_new_worker_and_is_made_anew(stack):
    machines.switch(stack.home, "dev-control-2", off=True)
    stack.edit({"pools.general.count": 2}).up()
    assert "dev-general-2" in stack.model().nodes
    old = stack.model().members["dev-control-2"]["id"]
    stack.up("--replace", stack.urn("Server", "dev-control-2"))
    assert_members_are(stack, 2, 3, 4)
    assert stack.model().members["dev-control-2"]["id"] != old


def test_a_protected_cluster_that_lost_quorum_is_unprotected_and_restored_on_new_numbers(stack):
    stack.edit({"protect": True}).up()
    hold_a_snapshot(stack, "dev-control-3", "dev-control-3-20270101-000000")
    for name in ("dev-control-2", "dev-control-4"):
        machines.switch(stack.home, name, off=True)
    assert "can't be deleted while protected" in stack.refuses({"pools.control.nodes": [3, 5, 6]})
    stack.edit({"protect": False}).up()
    control_planes(stack, 3, 5, 6).edit({"restore.snapshot": "latest"}).up()
    assert has_restored(stack)
    assert_members_are(stack, 3, 5, 6)


def test_three_become_one_with_the_restore_left_in_the_file(stack):
    control_planes(stack, 5).up()
    assert not has_restored(stack)
    assert_members_are(stack, 5)


def test_latest_can_be_used_again_though_the_cluster_died_with_it_in_the_file(stack):
    hold_a_snapshot(stack, "dev-control-5", "dev-control-5-20270102-000000")
    machines.switch(stack.home, "dev-control-5", off=True)
    stack.edit({"restore": GONE}).up()
    machines.switch(stack.home, "dev-control-5", off=False)
    assert "goes back to dev-control-5-20270102-000000" in stack.edit({"restore.snapshot": "latest"}).up().text
    assert has_restored(stack)


def test_the_kubeconfig_is_the_first_one(stack):
    assert stack.outputs()["kubeconfig"] == stack.first_kubeconfig
    stack.assert_settled()
