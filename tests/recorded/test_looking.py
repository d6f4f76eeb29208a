"""What a run does about a cluster that is not as its record says, on the real engine with recorded steps."""

import pytest

from tests.support.stack import GONE, Stack, edited
from tests.support.stacks import PROXMOX, SMALL
from tools.sandbox import commands
from tools.sandbox.recorder import machines

ONE, TWO = "dev-general-1", "dev-general-2"


@pytest.fixture(scope="module")
def stack():
    with commands.without_nodes() as workspace:
        stack = Stack(workspace, edited(SMALL, {"pools.general.count": 2, "pools.control.count": 3}))
        stack.up()
        yield stack


def tell(stack, machine, **facts):
    with stack.home.edit("recorded") as world:
        world["machines"][machine].update(facts)


def done(stack, ending):
    return {s["name"].removesuffix(ending) for s in stack.steps if s["event"] == "done" and s["name"].endswith(ending)}


def test_verify_tries_the_changed_nodes_and_fails_until_they_work(stack):
    tell(stack, TWO, fails_probe="peers")
    stack.edit({"kubernetes.scheduler.extraArgs": {"v": 2}}).up()
    assert done(stack, "-verify") == {"dev-control-1", "dev-control-2", "dev-control-3"}
    stack.edit({"pools.general.kubelet": {"maxPods": 90}})
    for _ in range(2):
        assert f"{TWO}: A pod on it can't reach one on" in stack.up(succeeds=False).text
    tell(stack, TWO, fails_probe="")
    assert stack.up().changes == {"updated dev-verify"}
    assert stack.model().record["probes"] == []


def test_a_worker_that_is_down_is_skipped_and_caught_up(stack):
    machines.switch(stack.home, TWO, off=True)
    said = stack.edit({"kubernetes.version": "1.35.1", "maintenance.reboot": "a"}).preview().text
    assert f"{TWO}: Its Node is NotReady" in said
    assert said.index("Upgrade: ") < said.index("warning: ")
    assert f"{TWO} is NotReady and doesn't answer SSH, so this run skips it" in stack.up().text
    assert TWO not in done(stack, "-upgrade-node")
    assert f"{TWO} was down during the last upgrade" in stack.refuses({"kubernetes.version": "1.36.1"})
    stack.assert_settled()

    machines.switch(stack.home, TWO, off=False)
    assert f"Catch up: {TWO}" in stack.up().text
    assert done(stack, "-upgrade-node") == done(stack, "-resume") == done(stack, "-verify") == {TWO}
    assert "Catch up" not in stack.up("--expect-no-changes").text


def test_edits_that_would_break_the_skew_or_name_no_machine_are_refused(stack):
    changes = {"kubernetes.version": "1.35.2", "pools.control": {"role": "control-plane", "nodes": [4, 5, 6]}}
    said = stack.refuses({**changes, "maintenance": {"forceDrain": "dev-genral-1", "rebuild": {"dev-gatway": 1}}})
    assert "can't rise in the run that removes dev-control-1, dev-control-2, dev-control-3" in said
    assert f"dev-genral-1 is no node of this stack. Try {ONE}" in said
    assert "Try dev-gateway" in said
    said = stack.refuses(
        {"maintenance.rebuild": {ONE: 1, TWO: 1}, "protect": True, "restore.snapshot": "dev-a-20270101-000000"}
    )
    assert "can't go with a restore" in said
    assert "Rebuild one in each run" in said
    assert "can't be rebuilt while protected" in said


@pytest.mark.parametrize("name", ["dev-control-1", "dev-gateway"])
def test_a_rebuild_replaces_that_machine_once_after_its_node_has_left(stack, name):
    def servers():
        return {server["name"]: server["id"] for server in stack.at_hetzner("Server")}

    before = servers()
    assert f"Rebuild: {name}" in stack.edit({"maintenance.rebuild": {name: "2027-01-31"}}).up().text
    assert {other for other, id in servers().items() if id != before[other]} == {name}
    assert (len(stack.model().members), stack.model().harm) == (3, [])
    assert stack.edit({"maintenance.rebuild": GONE}).up().changes == {"updated cluster-settings"}


def test_latest_is_named_and_restored_once_on_the_node_that_has_it(stack):
    tell(stack, "dev-control-1", snapshots=["dev-control-1-20270102-000000"])
    tell(stack, "dev-control-3", snapshots=["dev-control-3-20270101-000000", "dev-control-3-20270103-000000"])
    assert "goes back to dev-control-3-20270103-000000." in stack.edit({"restore.snapshot": "Latest"}).up().text
    (restored,) = (step for step in stack.steps if step["name"] == "dev-restore" and step["event"] == "done")
    assert restored["inputs"]["connection"]["host"] == stack.outputs()["nodes"]["dev-control-3"]["address"]
    tell(stack, "dev-control-1", snapshots=["dev-control-1-20270104-000000"])
    stack.assert_settled()
    assert "Restore:" not in stack.edit({"restore.snapshot": "dev-control-3-20270103-000000"}).up().text
    assert done(stack, "-halt") == set()


def test_the_command_refuses_what_it_cannot_do_without_a_traceback(stack):
    for words, expected in (
        (["ssh", "nobody"], "'nobody' is not one of dev-control-1"),
        (["backup", "now", ONE], "is not one of dev-control-1, dev-control-2, dev-control-3."),
        (["status", "--cluster", "other"], "with --cluster: dev."),
        (["--stack", "none", "status"], "no stack named 'none'"),
    ):
        result = stack.run("keelyard", *words, succeeds=False)
        assert (result.status, result.stdout) == (2, "")
        assert expected in result.stderr
        assert "Traceback" not in result.stderr


def test_a_target_deletes_no_machine_whose_node_has_not_left(stack):
    target = stack.urn("Server", TWO)
    said = stack.edit({"pools.general.count": 1}).up("--target", target, "--target-dependents", succeeds=False).text
    assert f"has not removed {TWO}" in said
    assert stack.model().harm == []
    stack.set_faults(steps={"run remove-nodes": "before"})
    stack.up(succeeds=False)
    assert TWO in stack.run("keelyard", "ssh", "nobody", succeeds=False).stderr
    stack.up()
    stack.assert_settled()


@pytest.mark.long
def test_with_a_dead_worker_two_control_planes_leave_before_their_machines_go(recorded):
    stack = recorded(edited(SMALL, {"pools.control.count": 3}))
    stack.up()
    machines.switch(stack.home, ONE, off=True)
    stack.set_faults(steps={"run wait-for-nodes": "before"})
    stack.edit({"pools.control.count": 1, "pools.general.kubelet": {"maxPods": 90}})
    stack.up("--continue-on-error", succeeds=False)
    assert (len(stack.at_hetzner("Server")), len(stack.model().members)) == (5, 3)
    stack.up("--continue-on-error")
    assert (len(stack.at_hetzner("Server")), len(stack.model().members), stack.model().harm) == (3, 1, [])


@pytest.mark.long
def test_a_renamed_stack_is_told_what_to_set_and_a_vm_is_rebuilt(recorded):
    stack = recorded(edited(PROXMOX, {"pools.control.count": 1, "pools.general.count": 1}))
    stack.up()
    assert "is the only control plane" in stack.refuses({"maintenance.rebuild": {"dev-control-1": 1}})
    stack.run("pulumi", "stack", "rename", "prod")
    stack.name = "prod"
    said = stack.preview(succeeds=False).text
    assert "Set `keelyard:name: dev`" in said
    assert "prod-control-1" not in said
    stack.edit({"name": "dev"}).assert_settled()
    assert f"replaced {ONE}" in stack.edit({"maintenance.rebuild": {ONE: 1}}).up().changes
    assert stack.model().harm == []
