"""Keeps each control plane's snapshots on other machines too, which are called holders.

A control plane mirrors its encrypted repository to them over SSH after each backup, with a key that can run only
programs/holder.sh. When a control plane leaves or is lost, one that stays takes its snapshots into its own repository.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pulumi import Output, log

from ..digest import digest
from ..engine.login import KeyPair, Login, known_hosts, private_text, public_text, ssh_config, ssh_pair
from ..engine.private import value_of, without_dependencies
from ..engine.site import Machine
from ..engine.step import Call, IfDown, Note, Script, Step
from ..failure import Failure
from ..ssh import script
from ..ssh.client import Say, Unreachable
from . import backup_keys
from .identity import Identity
from .run import Run, scripts

_SECONDS_AFTER_A_BACKUP = 300  # for each holder. What is left is sent after the next
_SECONDS_TO_FETCH = 1500
_LOGIN_PATIENCE = 20  # seconds, after which a control plane counts as lost
_EARLIER_LOGINS = 4  # sshd lets a client try six keys


def _holders_for(run: Run, machine: Machine) -> list[Machine]:
    return run.holders or [other for other in run.control_planes if other.name != machine.name]


def _key(run: Run) -> KeyPair:
    return ssh_pair(run.identity.apply(lambda identity: backup_keys.newest_first(identity)[0].copies))


def holder_data(run: Run) -> dict[str, Any]:
    """Returns the data of upkeep-holder.sh. None of it is secret."""
    program = script.Program("kubeadm/scripts/programs/holder.sh", {})
    return {"HOLDER_PROGRAM": program, "COPIES_KEY": _key(run).public}


def _peers(run: Run) -> list[Login]:
    """Returns the machines that may hold copies, as another node reaches them."""
    machines = [*run.control_planes, *run.holders]
    return [replace(machine.login, host=machine.address, jump=None) for machine in machines]


def leaving_holders(run: Run) -> list[Login]:
    """Without workers, the control planes hold each other's copies."""
    if not run.last.holders:
        return run.leaving_control_planes
    return [run.leaving[name] for name in run.last.holders if name in run.leaving]


def _program(
    run: Run, node: str, sends_to: Sequence[Machine], peers: Sequence[Login], *, is_installed: bool
) -> Output[script.Program]:
    def program(identity: Identity, known: dict[str, Any]) -> script.Program:
        keys = [one.copies for one in backup_keys.newest_first(identity)]
        # A holder that leaves in the run of a rotation never learns the new key.
        logins = [] if is_installed else [private_text(key) for key in keys[1 : 1 + _EARLIER_LOGINS]]
        secrets = {**backup_keys.for_snapshots(identity), "EARLIER_LOGINS": logins}
        data = {**known, **secrets, "PUBLIC_KEYS": [public_text(key) for key in keys]}
        return script.Program("kubeadm/scripts/programs/copy-snapshots.sh", data)

    values: dict[str, Any] = {
        "NODE": node,
        "HOLDERS": [machine.name for machine in sends_to],
        "SOURCES": sorted((peer.alias for peer in peers), key=lambda name: name != node),
        "SSH_CONFIG": ssh_config(peers),
        "KNOWN_HOSTS": known_hosts(peers),
        "HAS_BUCKET": bool(run.config.backup.s3),
        "PATIENCE": _SECONDS_AFTER_A_BACKUP if is_installed else _SECONDS_TO_FETCH,
    }
    return Output.all(run.identity, values).apply(lambda known: program(*known))


def library_data(run: Run, node: str, sends_to: Sequence[Machine] = ()) -> dict[str, Any]:
    """Returns the data of lib/copies.sh, for a control plane only. It may read from the holders that leave, too."""
    peers = [*_peers(run), *(replace(login, jump=None) for login in leaving_holders(run))]
    program = _program(run, node, sends_to, peers, is_installed=False)
    return {"COPY_PROGRAM": program, "COPIES_PRIVATE_KEY": _key(run).private}


def copy_snapshots(run: Run, machine: Machine) -> Step:
    """Has a control plane send its snapshots to its holders, now and after each backup.

    It is no part of `upkeep`, which would then wait for workers, and could not be put off while its machine is down.
    """
    sends_to = _holders_for(run, machine)
    program = _program(run, machine.name, sends_to, _peers(run), is_installed=True)
    files = [*script.shared("units"), *scripts("lib/copies", "copy-snapshots")]
    machine_ids = [one.id for one in (machine, *sends_to)]
    set_up = Script("copy-snapshots", files, {"NODE": machine.name, "COPY_PROGRAM": program}, machine_ids, seconds=3600)

    async def work(say: Say) -> None:
        # OpenSSH's form of a key differs each time that it is written, so it must stay out of the fingerprint.
        reason = (await set_up.given(COPIES_PRIVATE_KEY=_key(run).private).run(machine.login, say)).strip()
        if reason and sends_to and not run.config.backup.s3:
            log.warn(f"{machine.name} could not copy its snapshots, and tries again after each backup. {reason}")

    return Step("copy-snapshots", Call(work, set_up.fingerprint()), IfDown.SKIP)


async def _request(
    run: Run, login: Login, say: Say, doing: str, *request: str, sends_to: Sequence[Machine] = ()
) -> str:
    data = {**library_data(run, login.alias, sends_to), "NODE": login.alias, "DOING": doing, "REQUEST": request}
    carry = Script(f"snapshots-{request[0]}", scripts("lib/copies", "carry-snapshots"), data, seconds=3600)
    return (await carry.run(login, say, patience=_LOGIN_PATIENCE, advice="")).strip()


async def hand_over(run: Run, giver: Login, heir: Machine, say: Say) -> None:
    """Copies a control plane's repository to another control plane."""
    await _request(run, giver, say, f"handing the snapshots of {giver.alias} to {heir.name}", "hand-over", heir.name)


async def _collect_from_leavers(run: Run, heir: Machine, say: Say) -> None:
    for leaver in run.leaving_control_planes:
        try:
            await hand_over(run, leaver, heir, say)
        except Unreachable as failure:
            log.warn(f"{failure} So of its snapshots, only those that it had copied are kept.")
        except Failure as failure:
            if not run.config.backup.s3:
                raise Failure(
                    f"{failure}\nNo machine was deleted. Check that {leaver.alias} reaches SSH on {heir.name}, and "
                    "run pulumi up again. To give its snapshots up instead, first run "
                    f"`keelyard ssh {leaver.alias} 'sudo sh -c \"rm -r /var/lib/keelyard/backups*\"'`."
                ) from None
            log.warn(f"{failure}\nSo of its snapshots, only those that it had copied or put in the bucket are kept.")


def _machines_digest(run: Run) -> Output[str]:
    labels = [machine.label for machine in run.control_planes]
    return without_dependencies(Output.all(*labels, run.edit.restores).apply(digest))


async def inherit(run: Run, say: Say) -> None:
    """Has one control plane take over the snapshots of those that leave or are lost. It runs before any delete."""
    saved = run.last.inherited_for
    is_unchanged = saved is None or saved == await value_of(_machines_digest(run))
    one_leaves = run.leaving_control_planes or leaving_holders(run)
    if not run.control_planes or (is_unchanged and not one_leaves):
        return

    answering, kept_up = [], []
    for machine in run.control_planes:
        try:
            kept_up.append(await _request(run, machine.login, say, "looking at its snapshots", "name"))
            answering.append(machine)
        except Unreachable:
            kept_up.append(f"{machine.name}_*")
    if not answering:
        raise Failure("No control plane answers SSH, so none can take over snapshots. No machine was deleted.")

    heir = answering[0]
    await _collect_from_leavers(run, heir, say)
    await _take_over(run, heir, kept_up, say)


async def _take_over(run: Run, heir: Machine, kept_up: Sequence[str], say: Say) -> None:
    """Fails if a holder that leaves may have the only copies. One that is down stops nothing."""
    doing = "taking over the snapshots of control planes that are gone"
    going = [login.alias for login in leaving_holders(run)]
    try:
        said = await _request(run, heir.login, say, doing, "inherit", *kept_up, sends_to=_holders_for(run, heir))
        at_risk = [name for name in going if f"Not taken from {name}:" in said]
    except Failure as failure:
        said, at_risk = str(failure), going
    if at_risk and not run.config.backup.s3:
        raise Failure(
            f"{said}\nNo machine was deleted, as {at_risk[0]} may hold the only copies of some snapshots. Run pulumi "
            f"up again. To give them up, first run `keelyard ssh {at_risk[0]} sudo rm -r /var/lib/keelyard/held`."
        )
    if said:
        log.warn(f"{heir.name} could not take over all snapshots that other machines may hold. {said}")


def save_holders(run: Run) -> Step | None:
    """Saves who the holders are, and for which control planes `inherit` has run."""
    if not run.control_planes:
        return None
    record = {"holders": [machine.name for machine in run.holders], "machines": _machines_digest(run)}
    return Step("holders", Note(record))
