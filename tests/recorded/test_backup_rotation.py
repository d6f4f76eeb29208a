"""`backup.rotation` and a new `backup.password`, on the real engine and a real S3 server. Steps are recorded."""

import json

import pytest
from cryptography.hazmat.primitives.serialization import load_ssh_private_key

from components.engine.login import public_text
from components.failure import Failure
from components.features.state_copy import sealing
from components.history.settings import digest_of
from tests.support.bucket import served
from tests.support.model import done, events
from tests.support.stack import GONE, Stack, edited
from tests.support.stacks import PROXMOX, SMALL, WITH_COPY
from tools.sandbox.recorder import machines

from .test_joining import SPARE

CONTROL, HOLDER = "dev-control-1", "dev-general-1"
NEW_PASSWORD = "another password that is long enough"


def program(stack, step, name):
    """Returns the data of a program that the last run installed."""
    return machines.data_of("{\n" + machines.data_of(stack.sent(step))[name])


def backup_of(stack, node=CONTROL):
    return program(stack, f"{node}-upkeep", "BACKUP_PROGRAM")


def unfinished(stack):
    status = json.loads(stack.run("keelyard", "status", "--json", succeeds=None).stdout)
    return next(row["unfinished"] for row in status["keys"] if row["key"] == "backup")


def test_a_rotation_reaches_each_program_and_holder_and_ends_with_a_snapshot(recorded):
    stack = recorded(SMALL)
    stack.up()
    old, old_key = backup_of(stack), machines.data_of(stack.sent(f"{HOLDER}-upkeep"))["COPIES_KEY"]
    assert "Rotate: the backups' keys." in stack.edit({"backup.rotation": 1}).up().text
    new, copier = backup_of(stack), program(stack, f"{CONTROL}-copy-snapshots", "COPY_PROGRAM")
    assert old["RESTIC_PASSWORD"] != new["RESTIC_PASSWORD"] == copier["RESTIC_PASSWORD"]
    assert (new["EARLIER_PASSWORDS"], new["SUFFIX"][:3]) == ([old["RESTIC_PASSWORD"]], "-2-")
    to_holder = stack.sent(f"{HOLDER}-upkeep")
    assert copier["PUBLIC_KEYS"] == [machines.data_of(to_holder)["COPIES_KEY"], old_key]
    assert old_key not in to_holder and new["RESTIC_PASSWORD"] not in to_holder
    assert events(stack)[-1] == f"run {CONTROL}-first-snapshot"
    assert unfinished(stack) is None
    stack.assert_settled()

    stack.edit({"backup.rotation": GONE, "pools.control": {"role": "control-plane", "nodes": [2]}}).up()
    assert backup_of(stack, "dev-control-2")["RESTIC_PASSWORD"] == new["RESTIC_PASSWORD"]
    assert done(stack, "-first-snapshot") == set()
    (login,) = program(stack, "dev-control-2-snapshots-inherit", "COPY_PROGRAM")["EARLIER_LOGINS"]
    assert public_text(load_ssh_private_key(login.encode(), None)) == old_key


@pytest.mark.long
def test_a_holder_that_is_down_or_a_failed_step_stops_it_and_the_next_run_ends_it(built):
    stack = built(SMALL)
    machines.switch(stack.home, HOLDER, off=True)
    said = stack.edit({"backup.rotation": 1}).up(succeeds=False).text
    assert f"{HOLDER} is down, so the rotation of the backups' keys stops" in said
    assert unfinished(stack)
    suffix = backup_of(stack)["SUFFIX"]
    machines.switch(stack.home, HOLDER, off=False)
    stack.edit({"backup.rotation": GONE}).up()
    assert "COPIES_KEY" in machines.data_of(stack.sent(f"{HOLDER}-upkeep"))
    assert unfinished(stack) is None

    stack.set_faults(steps={f"run {CONTROL}-first-snapshot": "before"})
    stack.edit({"backup.rotation": 2}).up(succeeds=False)
    assert backup_of(stack)["EARLIER_SUFFIXES"] == [suffix, ""]
    assert unfinished(stack)
    stack.set_faults()
    stack.up()
    assert done(stack, "-first-snapshot") == {CONTROL}
    stack.assert_settled()


@pytest.mark.long
def test_a_new_password_reseals_the_copy_with_new_keys_that_outlast_a_total_loss(recorded):
    def keys():
        return backup_of(stack), program(stack, f"{CONTROL}-volume-backups", "PROGRAM")

    def copy(password):
        (one,) = client.list_objects("etcd")
        return json.dumps(sealing.unseal("", client.get_object("etcd", one.object_name).data, password))

    stack = recorded(edited(SMALL, {"backup": {**WITH_COPY, "volumes": {}}}))
    with served(stack.home, 13) as client:
        stack.up()
        _, old_volumes = keys()
        assert "Rotate: the backups' keys." in stack.edit({"backup.password": NEW_PASSWORD}).up().text
        _, volumes = rotated = keys()
        known = json.loads(volumes["VOLUMES_KEYS"])
        assert known[volumes["VOLUMES_SUFFIX"]] != known[""] == json.loads(old_volumes["VOLUMES_KEYS"])[""]
        assert events(stack)[-2:] == [f"run {CONTROL}-first-snapshot", f"run {CONTROL}-expire-older-backups"]
        assert "cluster-backup-keys-1" in copy(NEW_PASSWORD)
        with pytest.raises(Failure, match="does not open"):
            copy(WITH_COPY["password"])
        assert digest_of(NEW_PASSWORD) not in stack.workspace.state_file("dev").read_text()
        stack.assert_settled()

        stack.destroy()
        stack.lose_state()
        stack.run("keelyard", "recover", "--machines-gone")
        assert "Rotate" not in stack.edit({"restore.snapshot": f"{CONTROL}-20270101-000000"}).up().text
        assert keys()[0] == rotated[0] and keys()[1]["VOLUMES_KEYS"] == volumes["VOLUMES_KEYS"]


@pytest.mark.long
def test_a_joined_stacks_control_planes_take_the_new_keys_in_their_next_run(built):
    parent = built(edited(PROXMOX, {"pools.control.count": 1, "pools.general.count": 0, "allowJoin": True}))
    hosts = {"a": {"address": "192.168.1.61"}, "b": {"address": "192.168.1.62"}}
    spare = Stack(parent.workspace, edited(SPARE, {"pools.extra": {"role": "control-plane", "hosts": hosts}}), "spare")
    spare.up()
    parent.edit({"backup.rotation": 1}).up()
    new = backup_of(parent)["RESTIC_PASSWORD"]
    spare.up()
    for node in ("spare-extra-a", "spare-extra-b"):
        assert backup_of(spare, node)["RESTIC_PASSWORD"] == new
        assert program(spare, f"{node}-copy-snapshots", "COPY_PROGRAM")["RESTIC_PASSWORD"] == new
    spare.assert_settled()
