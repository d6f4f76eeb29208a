"""Runs with a Talos node, whose `talosctl` is recorded like the others' `ssh`."""

import json
import os

import pytest

from tests.support.scripts import lacking, lacks
from tests.support.stack import GONE, edited
from tests.support.stacks import ONE_VM, TALOS_POOL, WITH_TALOS
from tools.sandbox.recorder import machines

NODE, POOL = "dev-failover-pc", "pools.failover"
SPARE = {"kubernetes": {"version": "1.34.3"}, "join": {"stack": "acme/keelyard/dev"}, "pools": {"failover": TALOS_POOL}}
FAR = {"pools.far": {"site": "cabin", "hosts": {"a": {"address": "192.168.9.5"}}}, "wireguard.hub": "dev-control-1"}
TWO_CONTROL_PLANES = {
    "role": "control-plane",
    "hosts": {"a": {"address": "192.168.1.71"}, "b": {"address": "192.168.1.72"}},
}


def acts(stack, node=NODE):
    """What the last run did to the node, in order."""
    done = []
    for step in stack.steps:
        words = step.get("inputs", {}).get("words") or []
        if step["type"] == "talosctl":
            done.append("install" if "--insecure" in words else step["name"])
        elif words[:2] == ["drain", node] or words[:3] == ["delete", "node", node]:
            done.append(words[0])
        elif step["event"] == "done" and step["operation"] == "delete" and step["type"] == "command:local:Command":
            done.append(step["name"].removeprefix(f"{node}-"))
    return done


def signers(stack):
    return {step["name"] for step in stack.steps if step["type"] == "ssh" and step["name"].endswith("-talos-signer")}


def on_machine(stack):
    (machine,) = stack.home.read("recorded")["talos"].values()
    return machine["config"]["machine"]


def test_it_joins_from_the_main_stack_and_leaves_no_token_and_no_secret(built):
    stack = built(WITH_TALOS)
    assert "Erase: dev-failover-pc, the disk /dev/nvme0n1 of the machine at 192.168.1.60" in stack.first_run
    assert "Ready: dev has 2 nodes" in stack.first_run
    assert (acts(stack), signers(stack)) == (["install"], {"dev-control-1-talos-signer"})
    assert stack.model().nodes[NODE]["metadata"]["labels"].items() >= TALOS_POOL["labels"].items()
    assert [key for key in stack.model().objects if key.startswith("Secret")] == []
    assert lacking(stack.home) == {}
    shown = stack.first_run + stack.workspace.state_file("dev").read_text()
    assert [secret for secret in (on_machine(stack)["token"], "PRIVATE KEY", "LOGIN=") if secret in shown] == []
    stack.assert_settled()


def test_the_commands_know_it(built):
    stack = built(WITH_TALOS)
    status = json.loads(stack.run("keelyard", "status", "--json", succeeds=None).stdout)
    assert {one["name"]: one["state"] for one in status["machines"]}[NODE] == "Ready"
    assert [one for one in status["findings"] if one["subject"] == NODE] == []
    (context,) = json.loads(stack.run("keelyard", "talosconfig").stdout)["contexts"].values()
    assert (context["endpoints"], context["ca"]) == (["192.168.1.60"], on_machine(stack)["ca"]["crt"])
    for verb in ("ssh", "logs"):
        assert "runs Talos, which has no SSH" in stack.run("keelyard", verb, "failover-pc", succeeds=False).stderr
    assert f"Reset: {NODE}, to Talos' maintenance mode" in stack.run("keelyard", "preview", "--destroy").stdout


def test_a_preview_needs_talosctl_and_asks_it(built):
    stack = built(WITH_TALOS)
    program = stack.workspace.programs / "talosctl"
    for version, words in (("1.11.5", "is older than 1.12"), ("1.12.6", "talosctl refuses its config: unknown keys")):
        program.write_text(f"#!/bin/sh\necho Talos v{version}\necho unknown keys >&2\n[ $1 = version ]\n")
        assert words in stack.run("pulumi", "preview", succeeds=False).text
    program.unlink()
    folders = stack.workspace.environment()["PATH"].split(os.pathsep)
    path = os.pathsep.join(folder for folder in folders if not os.access(f"{folder}/talosctl", os.X_OK))
    assert "talosctl: is not on PATH" in stack.run("pulumi", "preview", succeeds=False, env={"PATH": path}).text


@pytest.mark.long
def test_only_what_restarts_its_pods_drains_it(built):
    stack = built(WITH_TALOS)
    stack.edit({f"{POOL}.sysctls": {"vm.swappiness": 1}, f"{POOL}.taints": ["spare=yes:NoSchedule"]}).up()
    assert (acts(stack), on_machine(stack)["sysctls"]) == (["apply-config"], {"vm.swappiness": "1"})
    assert [taint["key"] for taint in stack.model().nodes[NODE]["spec"]["taints"]] == ["spare"]

    stack.edit({"maintenance.reboot": "1"}).up()
    assert acts(stack) == ["drain", "apply-config", "reboot"]
    stack.edit({"maintenance.reboot": GONE}).up()
    assert acts(stack) == ["apply-config"]
    stack.edit({"kubernetes.registries": {"example.com": {"username": "a", "password": "b"}}}).up()
    assert acts(stack) == ["drain", "apply-config", "reboot"]

    stack.edit({"kubernetes.version": "1.35.0"}).up()
    assert acts(stack) == ["drain", "apply-config"]
    stack.edit({"kubernetes.version": "1.36.0", f"{POOL}.talos.version": "1.13.1"}).up()
    assert acts(stack) == ["drain", "apply-config", "upgrade", "apply-config"]
    sent = [json.loads(step["inputs"]["stdin"]) for step in stack.steps if step["name"] == "apply-config"]
    assert [config["machine"]["kubelet"]["image"][-6:] for config in sent] == ["1.35.0", "1.36.0"]
    assert not stack.model().nodes[NODE]["spec"].get("unschedulable")


@pytest.mark.long
def test_one_that_is_off_blocks_nothing_and_catches_up(built):
    stack = built(WITH_TALOS)
    machines.switch(stack.home, NODE, off=True)
    said = stack.edit({"kubernetes.kubelet.maxPods": 50}).up().text
    assert f"{NODE} is NotReady and doesn't answer, so this run skips it" in said
    machines.switch(stack.home, NODE, off=False)
    assert f"Catch up: {NODE}" in stack.up().text
    assert on_machine(stack)["kubelet"]["extraConfig"]["maxPods"] == 50


def test_a_member_that_is_found_in_maintenance_mode_is_not_erased(built):
    stack = built(WITH_TALOS)
    with stack.home.edit("recorded") as world:
        world["talos"].clear()
    said = stack.edit({f"{POOL}.labels": {"a": "b"}}).up(succeeds=False).text
    assert "so its disk was left alone" in said
    assert acts(stack) == []


@pytest.mark.long
def test_a_node_that_a_snapshot_lacks_is_rebooted_and_registers_again(built):
    stack = built(WITH_TALOS)
    with stack.home.edit("recorded") as world:
        (cluster,) = world["clusters"].values()
        del cluster["nodes"][NODE], cluster["objects"][f"ConfigMap kube-system/keelyard-talos-{NODE}"]
    assert (
        "if the snapshot lacks its Node" in stack.edit({"restore.snapshot": "dev-control-1-20270101-000000"}).up().text
    )
    assert "reboot" in acts(stack)
    assert f"ConfigMap kube-system/keelyard-talos-{NODE}" in stack.model().objects


@pytest.mark.long
def test_it_is_reset_only_once_it_is_out_and_an_undone_removal_puts_it_back(built):
    stack = built(WITH_TALOS)
    with stack.home.edit("recorded") as world:
        next(iter(world["clusters"].values()))["budgets"] = [NODE]
    stack.edit({POOL: GONE, "maintenance.drainTimeout": "1s"}).up("--continue-on-error", succeeds=False)
    assert set(acts(stack)) == {"drain"}
    assert "Erase" not in stack.edit({POOL: TALOS_POOL}).up().text
    assert not stack.model().nodes[NODE]["spec"].get("unschedulable")

    stack.edit({POOL: GONE, "maintenance.forceDrain": True}).up()
    assert acts(stack)[-4:] == ["delete", "release", "talos-entry", "dev-control-1-talos-signer-removal"]
    assert [one["urn"] for one in stack.resources() if "talos" in one["urn"]] == []


@pytest.mark.long
def test_the_parent_looks_after_a_joined_stacks_node(recorded):
    parent, spare = recorded({**ONE_VM, "allowJoin": True}), recorded(SPARE, "spare")
    parent.up()
    assert [step for step in parent.steps if "talos" in json.dumps(step.get("inputs", {}).get("words"))] == []
    spare.up()
    assert (acts(spare), signers(spare)) == (["install"], {"dev-control-1-talos-signer"})
    spare.assert_settled()

    parent.edit({"pools.control.count": 3}).up()
    assert signers(parent) == {"dev-control-2-talos-signer", "dev-control-3-talos-signer"}
    assert "Talos nodes: spare-failover-pc" in parent.refuses({"kubernetes.caRotation": 1})
    assert "get no tunnels: spare-failover-pc" in parent.refuses(FAR)

    twin = recorded(SPARE, "twin")
    assert "is a Talos node of the stack spare" in twin.up(succeeds=False).text
    third = recorded(edited(SPARE, {"pools": {"control": TWO_CONTROL_PLANES}}), "third")
    third.up()
    assert signers(third) == {"third-control-a-talos-signer", "third-control-b-talos-signer"}

    spare.destroy()
    assert acts(spare, "spare-failover-pc")[:3] == ["spare-leave", "release", "talos-entry"]


@pytest.mark.long
def test_it_joins_after_a_rotation_and_holds_no_other_key_back(recorded):
    parent, spare = recorded({**ONE_VM, "allowJoin": True}), recorded(SPARE, "spare")
    parent.up()
    parent.edit({"kubernetes.caRotation": 1, "kubernetes.caRotationStopAfter": "trust"}).up()
    assert "replaces its CAs. Finish that first" in spare.refuses({})
    parent.edit({"kubernetes.caRotationStopAfter": GONE}).up()
    spare.up()
    parent.edit({"kubernetes.encryptionRotation": 1}).up()
    parent.edit({"ssh.rotation": 1})
    for _ in range(2):  # the joined stack must follow each phase
        assert "the joined stack spare is behind" in parent.up(succeeds=False).text
        spare.up()
    parent.up()
    spare.up()
    assert "has not followed" not in parent.run("keelyard", "status", succeeds=None).stdout


@pytest.mark.long
def test_a_watcher_may_ask_for_the_signers(built):
    stack = built(WITH_TALOS)
    stack.edit({"watcher.rotation": 1}).up()
    scripts = machines.data_of(stack.sent("dev-control-1-watcher-questions"))["SCRIPTS"]
    assert [lacks(script) for script in scripts if f"TALOS_NODES=({NODE})" in script] == [set()]
    cluster = json.loads(stack.run("keelyard", "watcher").stdout)["cluster"]
    assert (cluster["talos"], "talos_authority" in cluster) == ({NODE: "192.168.1.60"}, False)


@pytest.mark.long
def test_a_parent_with_several_sites_and_an_adoption_take_none(recorded):
    recorded(edited(ONE_VM, {"allowJoin": True, **FAR})).up()
    assert "dev has several sites. Talos nodes need" in recorded(SPARE, "spare").refuses({})
    control = {"role": "control-plane", "hosts": {"a": {"address": "192.168.1.50"}}}
    adopting = edited(SPARE, {"join": GONE, "adopt": True, "pools.control": control})
    assert "runs Talos, so it can't be adopted" in recorded(adopting, "old").refuses({})
