"""What each edit touches, what the preview says of it, and what it refuses."""

import pytest

from tests.support.stack import GONE, Stack, edited
from tests.support.stacks import HETZNER, SMALL
from tools.sandbox import commands

POOLS = {"pools.a": {"count": 1}, "pools.b": {"count": 1}, "pools.general": {"nodes": [1, 2, 3]}}


@pytest.fixture(scope="module")
def stack():
    with commands.without_nodes() as workspace:
        stack = Stack(workspace, edited(HETZNER, POOLS))
        stack.up()
        yield stack


def nodes_touched(stack):
    names = stack.outputs()["nodes"].keys() | {"dev-b-1", "dev-general-2"}
    steps = {step["name"] for step in stack.steps if not step["name"].endswith("-look")}  # that one only reads
    return {node for node in names for step in steps if step == node or step.startswith(f"{node}-")}


def order(stack, suffix):
    steps = (step for step in stack.steps if step["name"].endswith(suffix) and step["event"] != "sent")
    return [f"{step['event']} {step['name'].removesuffix(suffix)}" for step in steps]


def test_unsafe_edits_are_refused_together_and_skipping_the_preview_skips_no_check(stack):
    before = stack.settings
    stack.edit(
        {
            "kubernetes.version": "1.36.1",
            "kubernetes.podCidr": "10.240.0.0/16",
            "hetzner.location": "hel1",
            "pools.a": {"count": 1, "firstAddress": "10.0.200.1"},
            "pools.b": GONE,
            "pools.c": {"count": 1, "firstAddress": stack.outputs()["nodes"]["dev-b-1"]["address"]},
            "pools.control.role": "worker",
            "pools.general.role": "control-plane",
        }
    )
    said, stack.settings = stack.up(succeeds=False).text, before
    assert stack.steps == []
    assert "Traceback" not in said
    for words in (
        "kubernetes.version: 1.36.1 skips a minor after 1.34.3",
        "kubernetes.podCidr: was 10.244.0.0/16",
        "hetzner.location: was fsn1",
        "pools.a: dev-a-1 has the address",
        "while dev-b-1 still has it",
        "pools.general.role: a worker can't become a control-plane",
    ):
        assert words in said


def test_adding_a_worker_touches_no_other_node_and_costs_two_commands_and_under_25_kb(stack):
    before = stack.run("pulumi", "stack", "export").stdout
    assert "Add: dev-a-2." in stack.edit({"pools.a.count": 2}).up().text
    assert nodes_touched(stack) == {"dev-a-2"}
    after = stack.run("pulumi", "stack", "export").stdout
    assert len(after) - len(before) < 25_000
    assert after.count('"type": "command:') - before.count('"type": "command:') == 2


def test_removing_a_middle_pool_and_a_middle_node_touches_no_other_but_to_move_copies(stack):
    stack.edit({"pools.b": GONE, "pools.general.nodes": [3, 1]})
    stack.settings["pools"] = dict(reversed(stack.settings["pools"].items()))
    assert "Delete: dev-b-1, dev-general-2, once drained" in stack.up().text
    # dev-b-1 held copies of the snapshots, which the control planes now send to dev-a-2.
    moved_copies = {"dev-a-2", "dev-control-1", "dev-control-2", "dev-control-3"}
    assert nodes_touched(stack) == {"dev-b-1", "dev-general-2", *moved_copies}
    assert stack.model().harm == []


def test_an_upgrade_rolls_in_turn_and_cannot_be_undone_halfway(stack):
    stack.set_faults(steps={"update dev-control-3-upgrade-node": "before"})
    stack.edit({"kubernetes.version": "1.35.2", "maintenance.maxUnavailable": 2, "pools.a.count": 3})
    assert "from 1.34.3 to 1.35.2" in stack.up(succeeds=False).text
    assert order(stack, "-upgrade-node") == [
        f"{event} dev-control-{key}" for key in (1, 2) for event in ("start", "done")
    ]
    assert order(stack, "-join") == []
    assert "an upgrade to 1.35.2 has begun" in stack.refuses({"kubernetes.version": "1.34.3"})

    stack.up()
    rolls = order(stack, "-upgrade-node")
    assert rolls[:2] == ["start dev-control-3", "done dev-control-3"]
    # The run that failed may have joined dev-a-3, so it has a turn too.
    for earlier, later in (("a-1", "a-3"), ("a-2", "general-1"), ("a-3", "general-3")):
        assert rolls.index(f"done dev-{earlier}") < rolls.index(f"start dev-{later}")


def test_an_api_servers_flag_touches_only_control_planes(stack):
    said = stack.edit({"kubernetes.apiServer.extraArgs": {"v": 2}}).up().text
    assert "Reconfigure: dev-control-1, dev-control-2, dev-control-3, in turn" in said
    assert nodes_touched(stack) == {"dev-control-1", "dev-control-2", "dev-control-3"}


def test_protection_stops_destroy(built):
    stack = built(SMALL)
    stack.edit({"protect": True}).up()
    assert all(server["deleteProtection"] for server in stack.at_hetzner("Server"))
    stack.destroy(succeeds=False)
    assert stack.steps == []
    stack.edit({"protect": False}).up()
    stack.destroy()
    assert stack.at_hetzner() == []
