"""Which snapshot a restore takes, and that it runs once."""

import pytest

from tests.support.model import done, tell
from tests.support.stack import GONE
from tests.support.stacks import THREE_CONTROL_PLANES, TWO_WORKERS
from tools.sandbox.recorder import machines

TWO = "dev-general-2"


def halts(stack):
    names = (step["name"] for step in stack.steps if step["operation"] != "delete")
    return {name.removesuffix("-halt") for name in names if name.endswith("-halt")}


def test_latest_is_named_and_restored_once_on_the_node_that_has_it(built):
    stack = built(THREE_CONTROL_PLANES)
    tell(stack, "dev-control-1", snapshots=["dev-control-1-20270102-000000"])
    tell(stack, "dev-control-3", snapshots=["dev-control-3-20270101-000000", "dev-control-3-20270103-000000"])
    assert "goes back to dev-control-3-20270103-000000." in stack.edit({"restore.snapshot": "Latest"}).up().text
    (restored,) = (step for step in stack.steps if step["name"] == "dev-restore" and step["event"] == "done")
    assert restored["inputs"]["connection"]["host"] == stack.outputs()["nodes"]["dev-control-3"]["address"]
    tell(stack, "dev-control-1", snapshots=["dev-control-1-20270104-000000"])
    stack.assert_settled()

    # Neither does its own name restore it again, nor the loss of the node that it ran on.
    stack.edit({"restore.snapshot": "dev-control-3-20270103-000000"})
    assert "Restore:" not in stack.edit({"pools.control": {"role": "control-plane", "nodes": [1, 2, 4]}}).up().text
    assert halts(stack) <= {"dev-control-4"}  # which has nothing to stop yet
    assert not [step for step in stack.steps if step["name"] in ("dev-restore", "dev-init")]


def test_a_named_snapshot_is_restored_where_it_was_taken_and_one_that_failed_to_arrive_can_be_given_up(built):
    stack = built(THREE_CONTROL_PLANES)
    stack.edit({"restore.snapshot": "dev-control-2-20270101-000000"}).up()
    (restored,) = (step for step in stack.steps if step["name"] == "dev-restore" and step["event"] == "done")
    assert restored["inputs"]["connection"]["host"] == stack.outputs()["nodes"]["dev-control-2"]["address"]
    stack.set_faults(steps={"create dev-fetch-snapshot": "before"})
    stack.edit({"restore.snapshot": "dev-control-2-20270101-999999"}).up(succeeds=False)
    stack.edit({"restore": GONE}).up()
    assert halts(stack) == set()


@pytest.mark.long
def test_latest_is_chosen_again_until_one_has_been_fetched_and_a_dead_worker_waits(built):
    stack = built(TWO_WORKERS)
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
