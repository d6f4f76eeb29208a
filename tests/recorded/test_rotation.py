"""The phases of a rotation of the CAs and the encryption key, and what stops them, on the real engine."""

import json

import pytest

from tests.support.model import done, events, plant
from tests.support.stack import GONE, Stack, edited
from tests.support.stacks import PROXMOX, SMALL, TWO_WORKERS
from tools.sandbox.recorder import machines

from .test_joining import SPARE

CONTROL, WORKER = "dev-control-1", "dev-general-1"
BOTH = {"kubernetes.caRotation": 1, "kubernetes.encryptionRotation": 1}


def restarts(stack):
    return [event.removeprefix("run ") for event in events(stack) if event.startswith("run ") and "-keys-" in event]


def trusted(stack):
    """Returns how many CAs each member trusts."""
    known = stack.home.read("recorded")["machines"]
    return {name: len(machine["authorities"]) for name, machine in known.items() if machine.get("is_member")}


def key_states(stack):
    status = json.loads(stack.run("keelyard", "status", "--json", succeeds=None).stdout)
    return {row["key"]: row["unfinished"] for row in status["keys"]}


def test_one_run_takes_each_phase_to_every_node_before_the_next(built):
    stack = built(SMALL)
    before = stack.outputs()["kubeconfig"]
    said = stack.edit(BOTH).up()
    assert restarts(stack) == [
        f"{node}-keys-{phase}" for phase in ("trust", "switch", "drop") for node in (CONTROL, WORKER)
    ]
    assert "Rotate: the CAs and the service-account key." in said.text
    assert f"Reconfigure: {CONTROL}, {WORKER}, in turn, for the new keys." in said.text
    assert not [change for change in said.changes if change.startswith(("replaced", "deleted"))]
    assert sorted(stack.model().record["evicted"]) == [f"app-on-{CONTROL}", f"app-on-{WORKER}"]
    assert trusted(stack) == {CONTROL: 1, WORKER: 1} and stack.outputs()["kubeconfig"] != before
    assert "PRIVATE KEY" not in machines.data_of(stack.sent(f"{WORKER}-keys-switch"))["AUTHORITIES"]
    assert [
        path for path in machines.data_of(stack.sent(f"{WORKER}-keys-switch"))["SECRET_FILES"][::2] if "/etc/" in path
    ] == []
    stack.assert_settled()


@pytest.mark.long
@pytest.mark.parametrize("phase", ["trust", "switch", "drop"])
def test_a_run_that_fails_in_a_phase_goes_on_there_even_if_the_edit_is_undone(built, phase):
    stack = built(SMALL)
    stack.set_faults(steps={f"run {WORKER}-keys-{phase}": "before"})
    stack.edit(BOTH).up(succeeds=False)
    assert key_states(stack)["ca"] == phase
    assert "has not finished" in stack.refuses({"kubernetes.caRotation": 2})
    stack.edit(dict.fromkeys(BOTH, GONE)).up()
    assert restarts(stack)[0] == f"{WORKER}-keys-{phase}"
    assert set(key_states(stack).values()) == {None}
    stack.assert_settled()


@pytest.mark.long
def test_a_pause_lets_nodes_join_and_refuses_an_upgrade(built):
    stack = built(SMALL)
    assert "Pause: " in stack.edit({"kubernetes.caRotation": 1, "kubernetes.caRotationStopAfter": "trust"}).up().text
    stack.assert_settled()
    assert "can't change while the old and the new CA" in stack.refuses({"kubernetes.version": "1.34.4"})
    stack.edit({"pools.general.count": 2}).up()
    assert restarts(stack) == [] and set(trusted(stack).values()) == {2}
    stack.edit({"kubernetes.caRotationStopAfter": GONE}).up()
    assert done(stack, "-keys-drop") == {CONTROL, WORKER, "dev-general-2"}


@pytest.mark.long
def test_a_node_that_is_down_or_leaves_stops_the_rotation_by_name_and_no_other_work(built):
    stack = built(TWO_WORKERS)
    machines.switch(stack.home, WORKER, off=True)
    said = stack.edit({**BOTH, "pools.general.kubelet": {"maxPods": 90}}).up(succeeds=False).text
    assert f"stops before it begins, as {WORKER} is not Ready" in said
    assert "dev-general-2" in done(stack, "-upgrade-node")
    assert key_states(stack) == {"ssh": None, "ca": "trust", "encryption": None, "backup": None}

    machines.switch(stack.home, WORKER, off=False)
    said = stack.edit({"pools.general.count": 1}).up(succeeds=False).text
    assert "stops after the phase `trust`, as this run takes out dev-general-2" in said
    stack.up()
    assert trusted(stack) == {CONTROL: 1, WORKER: 1} and len(stack.at_hetzner("Server")) == 3


@pytest.mark.long
def test_a_budget_or_a_pod_without_a_controller_keeps_the_old_ca_until_its_node_is_forced(built):
    stack = built(SMALL)
    plant(stack, bare=[f"app-on-{WORKER}"])
    said = stack.edit({**BOTH, "maintenance.drainTimeout": "3s"}).up(succeeds=False).text
    assert f"no controller would bring them back: default/app-on-{WORKER}" in said
    plant(stack, bare=[], budgets=[WORKER])
    assert "would violate the pod's disruption budget" in stack.up(succeeds=False).text
    assert trusted(stack) == {CONTROL: 2, WORKER: 2}
    stack.edit({"maintenance.forceDrain": [WORKER]}).up()
    assert trusted(stack) == {CONTROL: 1, WORKER: 1}


@pytest.mark.long
def test_a_joined_stack_follows_phase_by_phase(built):
    parent = built(edited(PROXMOX, {"pools.control.count": 1, "pools.general.count": 0, "allowJoin": True}))
    spare = Stack(parent.workspace, SPARE, "spare")
    spare.up()
    parent.edit({"kubernetes.caRotation": 1})
    for phase in ("trust", "switch"):
        said = parent.up(succeeds=False).text
        assert f"stops after the phase `{phase}`, as the joined stack spare is behind (spare-extra-a)" in said
        assert "Reconfigure: spare-extra-a, in turn, for the new keys." in spare.up().text
        assert restarts(spare) == ["spare-extra-a-keys-trust"]
    parent.up()
    assert "The joined stack spare has not followed" in parent.run("keelyard", "status", succeeds=False).stdout
    spare.up()
    assert trusted(parent) == {CONTROL: 1, "spare-extra-a": 1}
    parent.assert_settled()
    assert "Reconfigure" not in spare.up("--expect-no-changes").text
    spare.destroy()
