"""Runs that fail, are undone or are limited by a flag, on the real engine. tests/unit/test_any_run.py has many more."""

import random
import re
import shutil

import pytest

from tests.support.every_setting import KEYS, SETTINGS, public_text, with_edit_of
from tests.support.model import done
from tests.support.stack import GONE, edited
from tests.support.stacks import PROXMOX, SMALL, TWO_WORKERS
from tools.sandbox.plugins import journal
from tools.sandbox.recorder import machines

CONTROL, WORKER = "dev-control-1", "dev-general-1"


def last_sent(stack):
    """Returns the data that each machine's own scripts last began with."""
    ran = (step for step in journal.read(stack.home) if step["type"] == "ssh" and step["event"] == "done")
    lasting = (step for step in ran if re.search("-(prepare|upkeep|setup|network|copy-snapshots)$", step["name"]))
    sent = {step["name"]: machines.data_of(step["inputs"]["stdin"]) for step in lasting}
    # A key's text differs each time that it is written, and only the first run founds the cluster.
    return {
        name: {key: data[key] for key in data if not re.search("PRIVATE_KEY|FOUNDS", key)}
        for name, data in sent.items()
    }


def cordoned(stack):
    return [name for name, node in stack.model().nodes.items() if node["spec"].get("unschedulable")]


def test_an_edit_that_failed_after_its_effect_is_undone_on_every_machine(built):
    stack = built(SMALL)
    before = last_sent(stack)
    stack.set_faults(steps={f"run {WORKER}-upkeep": "after"})
    stack.edit({"ssh.authorizedKeys": [public_text(KEYS[1])], "maintenance.securityUpdates": False}).up(succeeds=False)
    assert last_sent(stack) != before
    said = stack.edit({"ssh": GONE, "maintenance": GONE}).up().text
    assert "Repeat: " in said
    assert "Change: maintenance.securityUpdates goes back to true, after a run that did not finish." in said
    assert "Change: ssh.authorizedKeys goes back to unset" in said
    assert last_sent(stack) == before


@pytest.mark.long
@pytest.mark.parametrize("seed", [1, 2])
def test_random_edits_that_fail_and_are_undone_leave_no_trace(built, seed):
    dice, stack = random.Random(seed), built(SMALL)
    before = last_sent(stack)
    # The sandbox has no bucket, charts or second site for the others.
    paths = [path for path in SETTINGS if path.startswith(("kubernetes.", "pools.", "ssh.", "users.", "maintenance."))]
    for _ in range(3):
        file = SMALL
        for path in dice.sample(paths, 6):
            edit = with_edit_of(path, file, dice) if path != "kubernetes.version" else None
            stays = "dataDisks" in path or path == "ssh.rotation"  # no edit takes back a disk or new host keys
            file = edit if edit and not stays else file
        stack.settings = edited(file, {"pools.general.packages": [f"tool-{dice.random()}"]})
        step = dice.choice(["run *-upkeep", "run *-prepare", "update *-upgrade-node", "run wait-for-nodes"])
        stack.set_faults(steps={step: "after"})
        stack.up(succeeds=None)
        stack.set_faults()
        stack.settings = SMALL
        stack.up()
        assert {name: data for name, data in last_sent(stack).items() if name in before} == before
        assert (cordoned(stack), stack.model().harm) == ([], [])
    stack.assert_settled()


def waited_for(stack):
    """Returns by URN all that a resource depends on, directly or not."""
    everything = {}
    for one in stack.resources():
        direct = {*one.get("dependencies", ()), *filter(None, [one.get("parent"), one.get("deletedWith")])}
        direct |= {one["provider"].rpartition("::")[0]} if one.get("provider") else set()
        everything[one["urn"]] = direct.union(*(everything[urn] for urn in direct))
    return everything


_DISK = {"pools.general.dataDisks": [{"size": 10, "mount": "/srv/data"}], "addons.localPath": True}
_TWO_GATEWAYS = {"hetzner.gateways": 2, "hetzner.failoverToken": "f" * 64, "users.ann": {"role": "view"}}


@pytest.mark.long
@pytest.mark.parametrize(
    "settings", [edited(SMALL, _DISK | _TWO_GATEWAYS), edited(PROXMOX, _DISK)], ids=["hetzner", "proxmox"]
)
def test_no_run_saves_a_dependency_that_the_next_one_lacks(recorded, settings):
    """Pulumi would fail under --target with "Duplicate resource URN", but only if it loses a race."""
    stack = recorded(settings)
    for edit in ({}, {"kubernetes.version": "1.34.4", "pools.general.count": 3, "maintenance.reboot": "1"}):
        stack.edit(edit).up()
        saved = waited_for(stack)
        stack.assert_settled()
        assert {urn: lost for urn, now in waited_for(stack).items() if (lost := saved[urn] - now)} == {}


@pytest.mark.long
def test_a_target_works_after_a_first_run_and_after_an_upgrade(built):
    stack = built(SMALL)
    firewall = ("--target", "**:Firewall::*")
    assert stack.up("--target", stack.urn("Server", WORKER)).changes == set()
    stack.edit({"kubernetes.version": "1.34.4"}).up()
    assert stack.edit({"hetzner.adminCidrs": ["203.0.113.8/32"]}).up(*firewall).changes == {"updated cluster-gateway"}

    stack.edit({"pools.general.packages": ["htop"]})
    step = ("--target", f"**::{WORKER}-prepare")
    said = stack.preview(*step, succeeds=False).text
    assert "or add --target '**::cluster-due' --target '**::cluster-planned'" in said
    stack.up(*step, "--target", "**::cluster-due", "--target", "**::cluster-planned")
    assert done(stack, "-upkeep") == {WORKER}
    stack.up()
    stack.assert_settled()


@pytest.mark.long
def test_a_target_upgrades_no_worker_ahead_of_the_api(built):
    stack = built(SMALL).edit({"kubernetes.version": "1.35.1"})
    records = ("--target", "**::cluster-due", "--target", "**::cluster-planned")
    for flags in (("--target", f"**::{WORKER}*"), ("--target", f"**::{WORKER}*", *records)):
        assert "which this run leaves out" in stack.preview(*flags, succeeds=False).text
    said = stack.up("--exclude", f"**::{CONTROL}-upgrade-node", succeeds=False).text
    assert f"It must wait for {CONTROL}-upgrade-node" in said
    assert done(stack, "-upgrade-node") == set()


@pytest.mark.long
def test_a_target_rebuilds_no_machine_that_is_still_in_the_cluster(built):
    stack = built(SMALL)
    target = ("--target", stack.urn("Server", WORKER))
    for value in ("a", "b"):  # the first makes the step, and the second updates it
        said = stack.edit({"maintenance.rebuild": {WORKER: value}}).up(*target, succeeds=False).text
        assert f"has not taken {WORKER} out of the cluster" in said
        assert [step for step in stack.steps if step["type"].endswith(":Server")] == []
        stack.up()
    assert stack.model().harm == []


@pytest.mark.long
@pytest.mark.parametrize("failing", [f"run {CONTROL}-prepare", "run dev-gateway-setup", "run remove-stale-members"])
def test_continue_on_error_ends_without_a_panic_and_leaves_no_lock(built, failing):
    stack = built(SMALL).edit({"kubernetes.version": "1.34.4", "maintenance.securityUpdates": False})
    stack.set_faults(steps={failing: "before"})
    said = stack.up("--continue-on-error", succeeds=False).text
    assert "injected failure" in said
    assert "panic" not in said.lower()
    stack.up()


@pytest.mark.long
def test_an_older_state_stops_and_its_way_on_leaves_unknown_nodes_alone(built, tmp_path):
    stack = built(SMALL)
    state = stack.workspace.state_file("dev")
    shutil.copy(state, tmp_path / "older")
    stack.edit({"pools.general.count": 2}).up()
    shutil.copy(tmp_path / "older", state)
    stack.settings = edited(SMALL, {"pools.general.taints": ["a=b:PreferNoSchedule"], "pools.other": {"count": 1}})
    assert "is older than the cluster" in stack.preview(succeeds=False).text
    refused = stack.up(succeeds=False)
    assert refused.changes == set()

    name = re.search(r"`kubectl -n kube-system delete configmap (\S+)`", refused.text)[1]
    with stack.home.edit("recorded") as world:
        (cluster,) = world["clusters"].values()
        del cluster["objects"][f"ConfigMap kube-system/{name}"]
    assert "Repeat: every step" in stack.preview().text
    stack.up()
    assert stack.model().pods["dev-general-2"]
    assert ("dev-general-2" in stack.model().nodes, cordoned(stack)) == (True, [])
    stack.assert_settled()


@pytest.mark.long
def test_a_failed_reboot_and_failed_deletes_are_announced_again(built):
    stack = built(TWO_WORKERS)
    stack.set_faults(steps={f"run {WORKER}-reboot": "before"})
    stack.edit({"maintenance.reboot": "1"}).up(succeeds=False)
    stack.set_faults(steps={"delete dev-general-2": "before"})
    said = stack.edit({"pools.general.count": 1}).up(succeeds=False).text
    assert f"Reboot: {WORKER}, each" in said
    said = stack.up().text
    assert "Delete: dev-general-2" in said
    assert "Reboot:" not in said
