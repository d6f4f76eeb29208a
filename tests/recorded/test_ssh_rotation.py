"""`ssh.rotation` and a new `ssh.privateKey`, on recorded machines that refuse a login with the wrong keys."""

import json
import re

import pytest

from components.ssh.keys import public_half
from tests.support.model import done, events, tell
from tests.support.stack import GONE, decrypted, edited
from tests.support.stacks import OWN_ENDPOINT, PROXMOX, SMALL, TWO_WORKERS
from tools.sandbox.lan import hosts
from tools.sandbox.recorder import machines

pytestmark = pytest.mark.long
CONTROL, WORKER, GATEWAY = "dev-control-1", "dev-general-1", "dev-gateway"
NUC, ATTIC, JUMP = "dev-shelf-nuc", "dev-shelf-attic", "192.168.1.2"
BEHIND_JUMP = {"address": "192.168.1.51", "user": "ops", "jump": {"address": JUMP}}
AT_HOME = edited(
    PROXMOX,
    {
        "pools.control.count": 1,
        "pools.general.count": 0,
        "pools.shelf.hosts": {"nuc": {"address": "192.168.1.50"}, "attic": BEHIND_JUMP},
    },
)
SPARE = {
    "kubernetes": {"version": "1.34.3"},
    "join": {"stack": "acme/keelyard/dev"},
    "pools": {"extra": {"hosts": {"a": {"address": "192.168.1.60"}}}},
}


def hosts_key(stack, name="login"):
    return hosts.key(stack.home, name).read_text()


def with_hosts_key(stack, name):
    hosts.give_key(stack.home, name)
    return stack


def own_key(stack):
    return public_half(stack.outputs()["sshPrivateKey"])


def pins(stack):
    return dict(line.split(None, 1) for line in stack.outputs()["knownHosts"].splitlines())


def strict(stack):
    """Has each machine admit only the key that it has now, and show the host key that is pinned."""
    outputs = stack.outputs()
    for name, address in re.findall(r"Host (\S+)\n  HostName (\S+)", outputs["sshConfig"]):
        if name.endswith("-gateways"):  # their floating address
            continue
        is_users = any(word in name for word in ("-shelf-", "-jump-", "-extra-"))
        key = public_half(hosts_key(stack)) if is_users else own_key(stack)
        with stack.home.edit("recorded") as world:
            sshd = {"address": address, "admits": [key], "hostKey": pins(stack)[name]}
            world["machines"].setdefault(JUMP if "-jump-" in name else name, {})["sshd"] = sshd
    return stack


def sshd(stack, name):
    return stack.home.read("recorded")["machines"][name]["sshd"]


def admitted(stack, name):
    return set(sshd(stack, name)["admits"]) - set(sshd(stack, name).get("dropped", ()))


def add_by_hand(stack, name, key):
    tell(stack, name, sshd=sshd(stack, name) | {"admits": [*sshd(stack, name)["admits"], public_half(key)]})


def machine_changes(stack):
    kinds = (":Server", ":VmLegacy")
    made = {f"{step['operation']} {step['name']}" for step in stack.steps if step["type"].endswith(kinds)}
    return made | {one for one in events(stack) if re.fullmatch(r"(create|delete) .*-(release|leave|unlink|join)", one)}


def assert_gets_in(stack, *names):
    for name in names:
        stack.run("keelyard", "ssh", name, "true", stdin="{\nSTEP=login\n")  # the recorder reads a step


def saved_keys(stack, step):
    """Returns the public halves of the keys that a step will log in with when it is deleted."""
    (resource,) = (one for one in stack.resources() if one["urn"].endswith(f"::{step}"))
    script = decrypted(resource["outputs"]["stdin"], stack.workspace.salt(stack.name))
    keys = machines.data_of(script)["KEYS"]
    assert all("BEGIN OPENSSH" in key for key in keys)  # ssh-add may not read the form that Commands keep
    return set(map(public_half, keys))


def test_at_hetzner_every_key_is_replaced_and_no_server(built):
    stack = strict(built(SMALL))
    old_key, old_pins = own_key(stack), pins(stack)
    assert "a saved knownHosts must be fetched again" in stack.edit({"ssh.rotation": 1}).preview().text
    stack.up()
    assert machine_changes(stack) == set()
    assert own_key(stack) != old_key
    for name in (CONTROL, WORKER, GATEWAY):
        assert admitted(stack, name) == {own_key(stack)}
        assert sshd(stack, name)["hostKey"] == pins(stack)[name] != old_pins[name]
    assert [key["publicKey"] for key in stack.at_hetzner("SshKey")] == [own_key(stack)]
    assert len(stack.outputs()["knownHosts"].splitlines()) == 3
    stack.assert_settled(refreshed=True)
    assert_gets_in(stack, WORKER)

    stack.edit({"pools.general.count": 2, "maintenance.rebuild": {WORKER: "again"}, "ssh": GONE}).up()
    assert done(stack, "-ssh-trust") == set()
    made = [server for server in stack.at_hetzner("Server") if "general" in server["name"]]
    assert [(own_key(stack) in one["userData"], old_key in one["userData"]) for one in made] == [(True, False)] * 2
    assert not any(old_pins[GATEWAY] in step.get("inputs", {}).get("knownHosts", "") for step in stack.steps)
    stack.destroy()
    assert stack.at_hetzner() == []


@pytest.mark.parametrize("phase", ["trust", "switch", "drop"])
def test_a_run_that_stops_in_any_phase_locks_nobody_out_and_the_next_ends_it(built, phase):
    """The gateway has done its step, and the state doesn't know. The edit is then undone, and the worker swapped."""
    stack = strict(built(SMALL))
    old_key = own_key(stack)
    stack.set_faults(steps={f"run {GATEWAY}-ssh-{phase}": "after"})
    stack.edit({"ssh.rotation": 1}).up("--continue-on-error", succeeds=False)
    assert (old_key in admitted(stack, CONTROL)) == (phase != "drop")
    assert_gets_in(stack, CONTROL, GATEWAY)
    assert "did not answer" not in stack.preview().text

    stack.edit({"ssh": GONE, "pools.general": GONE, "pools.other": {"count": 1}}).up()
    assert admitted(stack, CONTROL) == admitted(stack, GATEWAY) == {own_key(stack)} != {old_key}
    assert set(stack.model().nodes) == {CONTROL, "dev-other-1"}
    stack.assert_settled()


def test_a_dead_worker_stops_it_by_name_until_it_is_rebuilt(built):
    stack = strict(built(TWO_WORKERS))
    old_key = own_key(stack)
    machines.switch(stack.home, WORKER, off=True)
    said = stack.edit({"ssh.rotation": 1}).up("--continue-on-error", succeeds=False).diagnostics
    assert f"{WORKER} is down, so the rotation of the SSH keys stops in the phase `trust`" in said
    assert done(stack, "-ssh-switch") == set()
    assert old_key in admitted(stack, CONTROL)

    stack.edit({"maintenance.rebuild": {WORKER: "dead"}}).up()
    assert admitted(stack, CONTROL) == admitted(stack, "dev-general-2") == {own_key(stack)} != {old_key}
    stack.assert_settled()


def test_a_control_plane_that_leaves_in_the_same_run_still_hands_over_its_snapshots(built):
    stack = strict(built(SMALL))
    pools = {"pools.control": GONE, "pools.brain": {"role": "control-plane", "count": 1}}
    said = stack.edit({"ssh.rotation": 1, **pools}).up().text
    assert "pinned" not in said and "refused" not in said
    assert set(stack.model().members) == {"dev-brain-1"}


def test_two_gateways_get_one_new_host_key_and_the_watcher_is_told_of_it(built, tmp_path):
    settings = {"hetzner.gateways": 2, "hetzner.failoverToken": "f" * 64, "watcher.rotation": 1}
    stack = strict(built(edited(SMALL, settings)))
    (file := tmp_path / "watcher.json").write_text(stack.run("keelyard", "watcher").stdout)
    assert "a new file from `keelyard watcher`" in stack.edit({"ssh.rotation": 1}).up().text
    assert (
        len({sshd(stack, name)["hostKey"] for name in (GATEWAY, f"{GATEWAY}-2")} | {pins(stack)["dev-gateways"]}) == 1
    )
    stack.assert_settled()
    assert "`keelyard watcher`" in stack.run("keelyard", "status", "--watcher", str(file), succeeds=False).text
    printed = json.loads(stack.run("keelyard", "watcher").stdout)["cluster"]["logins"]
    assert printed[CONTROL]["known_host"] == f"{CONTROL} {pins(stack)[CONTROL]}\n"


def test_on_proxmox_only_the_stacks_key_changes_and_hosts_keep_theirs(built):
    stack = strict(built(AT_HOME))
    old_key, old_pins = own_key(stack), pins(stack)
    stack.edit({"ssh.rotation": 1}).up()
    assert machine_changes(stack) == set()
    assert admitted(stack, CONTROL) == {own_key(stack)} != {old_key}
    assert admitted(stack, NUC) == {public_half(hosts_key(stack))}
    assert pins(stack) == old_pins
    assert "REVOKES=true" in stack.sent(f"{CONTROL}-ssh-drop")
    stack.assert_settled(refreshed=True)


def test_a_new_private_key_is_handed_over_once_the_jump_host_has_it(built):
    stack = strict(built(AT_HOME))
    old, new = hosts_key(stack), hosts_key(stack, "new")
    said = with_hosts_key(stack, "new").up(succeeds=False).text
    assert f"On {JUMP}, add the new ssh.privateKey" in said
    assert f"{ATTIC}: the new ssh.privateKey doesn't get there through root@{JUMP}" in said
    assert admitted(stack, NUC) == saved_keys(stack, f"{NUC}-release") == {public_half(old), public_half(new)}
    assert_gets_in(stack, ATTIC)

    add_by_hand(stack, JUMP, new)
    stack.up()
    assert machine_changes(stack) == set()
    assert admitted(stack, NUC) == admitted(stack, ATTIC) == {public_half(new)}
    assert public_half(old) in admitted(stack, JUMP)
    assert "REVOKES=false" in stack.sent(f"{NUC}-ssh-drop")
    stack.assert_settled()
    assert public_half(new) in saved_keys(stack, f"{NUC}-release")
    stack.destroy()
    assert done(stack, "-release") == {NUC, ATTIC}


def test_a_private_key_can_change_again_or_go_back_while_hosts_have_different_ones(built):
    stack = strict(built(AT_HOME))
    first, second, third = (hosts_key(stack, name) for name in ("login", "second", "third"))
    add_by_hand(stack, JUMP, second)
    add_by_hand(stack, JUMP, third)
    stack.set_faults(steps={f"run {NUC}-ssh-drop": "before"})
    with_hosts_key(stack, "second").up("--continue-on-error", succeeds=False)
    assert admitted(stack, ATTIC) == {public_half(second)} != admitted(stack, NUC)

    stack.set_faults(steps={f"run {ATTIC}-ssh-trust": "after"})
    with_hosts_key(stack, "third").up(succeeds=False)
    for name, key in (("login", first), ("third", third)):
        with_hosts_key(stack, name).up()
        assert admitted(stack, NUC) == admitted(stack, ATTIC) == {public_half(key)}
        assert admitted(stack, CONTROL) == {own_key(stack)}
    stack.assert_settled()


def test_a_host_whose_keys_keelyard_cannot_edit_is_named_and_its_owner_can_do_it(built):
    stack = strict(built(AT_HOME))
    new = hosts_key(stack, "new")
    add_by_hand(stack, JUMP, new)
    tell(stack, NUC, sshd=sshd(stack, NUC) | {"isReadOnly": True})
    said = with_hosts_key(stack, "new").up(succeeds=False).diagnostics
    assert f"{NUC} refuses the new SSH key" in said and public_half(new) in said
    add_by_hand(stack, NUC, new)
    assert f"{NUC} still admits the old SSH key" in stack.up(succeeds=False).diagnostics
    tell(stack, NUC, sshd=sshd(stack, NUC) | {"admits": [public_half(new)]})
    stack.up()


def test_a_host_behind_a_jump_host_does_not_leave_in_the_run_that_changes_the_key(built):
    stack = built(AT_HOME)
    said = with_hosts_key(stack, "new").refuses({"pools.shelf.hosts.attic": GONE})
    assert f"Remove {ATTIC} in one run, and change the key in another" in said


def test_a_joined_stack_gets_the_parents_new_login_and_rotates_its_own(recorded):
    alone = {"pools.control.count": 1, "pools.general.count": 0, "allowJoin": True, **OWN_ENDPOINT}
    parent, spare = recorded(edited(PROXMOX, alone)), recorded(SPARE, "spare")
    parent.up()
    spare.up()
    strict(parent), strict(spare)
    old_key, new = own_key(parent), hosts_key(spare, "new")
    parent.edit({"ssh.rotation": 1})
    with_hosts_key(spare, "new")
    for phase in ("trust", "switch", "drop"):
        said = parent.up(succeeds=phase == "drop").diagnostics
        assert phase == "drop" or f"stops after the phase `{phase}`, as the joined stack spare is behind" in said
        assert saved_keys(spare, "spare-leave") & admitted(parent, CONTROL)
        spare.up()
        assert machine_changes(spare) == set()
        assert saved_keys(spare, "spare-leave") & admitted(parent, CONTROL)
    assert admitted(parent, CONTROL) == saved_keys(spare, "spare-leave") == {own_key(parent)} != {old_key}
    assert admitted(spare, "spare-extra-a") == {public_half(new)}
    spare.assert_settled()


def test_tunnels_keep_their_keys_until_wireguard_rotation_gives_them_a_seed_of_their_own(built):
    far = {"site": "attic", "hosts": {"a": {"address": "192.168.60.10"}}}
    stack = built(edited(SMALL, {"pools.far": far, "wireguard.rotation": 5}))

    def rotate(number):
        stack.edit({"wireguard.rotation": number}).up()
        return {machines.data_of(stack.sent(f"{name}-link"))["PRIVATE_KEY"] for name in (GATEWAY, "dev-far-a")}

    stack.edit({"ssh.rotation": 1}).up()
    assert done(stack, "-link") == set()
    first = rotate(1)
    stack.assert_settled()
    # The same numbers give other keys, so no seed that the state had before has made them.
    assert len(first | rotate(2) | rotate(1)) == 6
