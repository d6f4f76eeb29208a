"""Runs that follow one that failed, skipped a node or was undone. On the real engine, with recorded steps."""

import pytest

from tests.support.stack import GONE, Stack, edited
from tests.support.stacks import SMALL
from tools.sandbox import commands
from tools.sandbox.recorder import machines

from .test_looking import ONE, TWO, done, tell

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def stack():
    with commands.without_nodes() as workspace:
        stack = Stack(workspace, edited(SMALL, {"pools.general.count": 2, "pools.control.count": 3}))
        stack.up()
        yield stack


def server(stack, name):
    return next(one["id"] for one in stack.at_hetzner("Server") if one["name"] == name)


@pytest.mark.parametrize("name", [ONE, "dev-gateway"])
def test_a_rebuild_that_stopped_halfway_is_announced_until_it_is_done(stack, name):
    before = server(stack, name)
    stack.set_faults(steps={f"delete {name}": "before"})
    stack.edit({"maintenance.rebuild": {name: "a"}}).up(succeeds=False)
    assert server(stack, name) == before
    assert f"Rebuild: {name}" in stack.edit({"maintenance.rebuild": GONE}).up().text
    assert server(stack, name) != before
    assert "Rebuild:" not in stack.up("--expect-no-changes").text


def test_going_back_to_an_earlier_value_rebuilds_nothing(stack):
    assert f"replaced {ONE}" in stack.edit({"maintenance.rebuild": {ONE: "b"}}).up().changes
    undone = stack.edit({"maintenance.rebuild": {ONE: "a"}}).up()
    assert f"{ONE} was rebuilt for a before" in undone.text
    assert undone.changes == {"updated cluster-settings"}
    stack.edit({"maintenance.rebuild": GONE}).up()


def test_status_names_a_worker_that_missed_a_setting(stack):
    machines.switch(stack.home, TWO, off=True)
    stack.edit({"pools.general.kubelet": {"maxPods": 90}}).up()
    machines.switch(stack.home, TWO, off=False)
    assert f"{TWO}: It is behind" in stack.run("keelyard", "status", succeeds=False).stdout
    stack.up()
    assert "It is behind" not in stack.run("keelyard", "status", succeeds=None).stdout


def test_ingress_that_was_broken_before_fails_no_edit_to_the_control_planes(stack):
    stack.set_faults(ingressDown=True)
    assert "warning: ingress: Nothing answers" in stack.edit({"kubernetes.scheduler.extraArgs": {"v": 2}}).up().text
    stack.set_faults()


def test_a_backup_is_taken_by_a_member_or_fails(stack):
    tell(stack, "dev-control-1", is_member=False)
    assert stack.run("keelyard", "backup", "now").stdout.startswith("dev-control-2-")
    assert "took no snapshot" in stack.run("keelyard", "backup", "now", "control-1", succeeds=False).stderr
    tell(stack, "dev-control-1", is_member=True)


def test_latest_is_chosen_again_until_one_has_been_fetched_and_a_dead_worker_waits(stack):
    older, newer, newest = (f"dev-control-1-2027010{day}-000000" for day in (1, 2, 3))
    tell(stack, "dev-control-1", snapshots=[older])
    machines.switch(stack.home, TWO, off=True)
    stack.set_faults(steps={"create dev-fetch-snapshot": "before"})
    assert f"goes back to {older}" in stack.edit({"restore.snapshot": "latest"}).up(succeeds=False).text
    tell(stack, "dev-control-1", snapshots=[older, newer])
    stack.set_faults(steps={"create dev-restore": "before"})
    assert f"goes back to {newer}" in stack.up(succeeds=False).text
    tell(stack, "dev-control-1", snapshots=[older, newer, newest])
    said = stack.up().text
    assert f"goes back to {newer}" in said
    assert f"{TWO} doesn't answer SSH, so this run skips it" in said
    stack.assert_settled()

    machines.switch(stack.home, TWO, off=False)
    assert f"Catch up: {TWO}" in stack.up().text
    assert (done(stack, "-join"), done(stack, "-halt")) == ({TWO}, set())
