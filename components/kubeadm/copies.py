"""Keeps each control plane's snapshots on other machines too, which are called holders.

A control plane mirrors its encrypted repository to them over SSH after each backup, with a key that can run only
programs/holder.sh. When a control plane leaves or is lost, one that stays takes its snapshots into its own repository.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pulumi import Output, Resource, ResourceOptions, Stash, log

from ..digest import digest
from ..failure import Failure
from ..machine import Machine
from ..ssh import hooks, script
from ..ssh.client import Say, Unreachable
from ..ssh.keys import KeyPair
from ..ssh.login import Login, known_hosts, ssh_config
from ..ssh.step import Step
from ..state.private import value_of, without_dependencies
from .api import scripts
from .context import Context
from .leavers import leaving_control_planes, saved_login

_HOLDERS = 2
_SECONDS_AFTER_A_BACKUP = 300  # for each holder. What is left is sent after the next
_SECONDS_TO_FETCH = 1500
_LOGIN_PATIENCE = 20  # seconds, after which a control plane counts as lost


def _record(context: Context) -> dict[str, Any]:
    """Returns what the last run that was through with its removals saved."""
    return context.history.state.mark(f"{context.config.name}-holders") or {"holders": []}


def holders(context: Context) -> list[Machine]:
    """Returns the workers that hold copies. One stays a holder until it leaves, as it may have the only ones."""
    if not context.control_planes:
        return []
    before = _record(context)["holders"]
    return sorted(context.workers, key=lambda worker: worker.name not in before)[:_HOLDERS]


def _holders_for(context: Context, machine: Machine) -> list[Machine]:
    return holders(context) or [other for other in context.control_planes if other.name != machine.name]


def _key(context: Context) -> KeyPair:
    return KeyPair(context.identity.apply(lambda identity: identity.copies_key()))


def holder_data(context: Context) -> dict[str, Any]:
    """Returns the data of upkeep-holder.sh. None of it is secret."""
    program = script.Program("kubeadm/scripts/programs/holder.sh", {})
    return {"HOLDER_PROGRAM": program, "COPIES_KEY": _key(context).public}


def _peers(context: Context) -> list[Login]:
    """Returns the machines that may hold copies, as another node reaches them."""
    machines = [*context.control_planes, *holders(context)]
    return [replace(machine.login, host=machine.address, jump=None) for machine in machines]


def leaving_holders(context: Context) -> list[Login]:
    """Without workers, the control planes hold each other's copies."""
    if not (workers := _record(context)["holders"]):
        return list(leaving_control_planes(context))
    return [saved_login(context, name) for name in workers if name in context.leaving]


def _program(
    context: Context, node: str, sends_to: Sequence[Machine], peers: Sequence[Login], patience: int
) -> Output[script.Program]:
    values: dict[str, Any] = {
        "NODE": node,
        "HOLDERS": [machine.name for machine in sends_to],
        "SOURCES": sorted((peer.alias for peer in peers), key=lambda name: name != node),
        "SSH_CONFIG": ssh_config(peers),
        "KNOWN_HOSTS": known_hosts(peers),
        "PUBLIC_KEY": _key(context).public,
        "RESTIC_PASSWORD": context.identity.apply(lambda identity: identity.secret("backups")),
        "HAS_BUCKET": bool(context.config.backup.s3),
        "PATIENCE": patience,
    }
    file = "kubeadm/scripts/programs/copy-snapshots.sh"
    return Output.from_input(values).apply(lambda known: script.Program(file, known))


def library_data(context: Context, node: str, sends_to: Sequence[Machine] = ()) -> dict[str, Any]:
    """Returns the data of lib/copies.sh, for a control plane only. It may read from the holders that leave, too."""
    peers = [*_peers(context), *(replace(login, jump=None) for login in leaving_holders(context))]
    program = _program(context, node, sends_to, peers, _SECONDS_TO_FETCH)
    return {"COPY_PROGRAM": program, "COPIES_PRIVATE_KEY": _key(context).private}


def copy_snapshots(context: Context, machine: Machine, *after: Resource) -> Stash:
    """Has a control plane send its snapshots to its holders, now and after each backup.

    It is no part of `upkeep`, which would then wait for workers, and could not be put off while its machine is down.
    """
    sends_to = _holders_for(context, machine)
    program = _program(context, machine.name, sends_to, _peers(context), _SECONDS_AFTER_A_BACKUP)
    data = {"NODE": machine.name, "COPY_PROGRAM": program}
    machine_ids = [one.id for one in (machine, *sends_to)]
    step = Step("copy-snapshots", scripts("ssh/scripts/units", "lib/copies", "copy-snapshots"), data, machine_ids, 3600)
    name = f"{machine.name}-{step.name}"
    mark = context.history.behind.hold(machine.name, machine.id, in_any_role=True)(name, step.fingerprint())

    async def work(say: Say) -> None:
        if not await value_of(mark):  # put off before it has ever run
            return
        # OpenSSH's form of a key differs each time that it is written, so it must stay out of the fingerprint.
        reason = await step.given(COPIES_PRIVATE_KEY=_key(context).private).run(machine.login, say)
        if reason.strip() and sends_to and not context.config.backup.s3:
            log.warn(
                f"{machine.name} could not copy its snapshots, and tries again after each backup. {reason.strip()}"
            )

    return hooks.task(name, mark, work, context.parent, after)


def warn_of_a_lone_machine(context: Context) -> None:
    config = context.config
    if len(context.machines) == 1 and config.backup.enabled and not config.backup.s3 and not config.join:
        log.warn(
            f"backup.s3: {context.machines[0].name} is the only machine, so its snapshots would be lost with it. "
            "Add a bucket (docs/backups.md#add-a-bucket)."
        )


async def _request(
    context: Context, login: Login, say: Say, doing: str, *request: str, sends_to: Sequence[Machine] = ()
) -> str:
    data = {**library_data(context, login.alias, sends_to), "NODE": login.alias, "DOING": doing, "REQUEST": request}
    step = Step(f"snapshots-{request[0]}", scripts("lib/copies", "carry-snapshots"), data, seconds=3600)
    return (await step.run(login, say, patience=_LOGIN_PATIENCE, advice="")).strip()


async def hand_over(context: Context, giver: Login, heir: Machine, say: Say) -> None:
    """Copies a control plane's repository to another control plane."""
    await _request(
        context, giver, say, f"handing the snapshots of {giver.alias} to {heir.name}", "hand-over", heir.name
    )


async def _collect_from_leavers(context: Context, heir: Machine, say: Say) -> None:
    for leaver in leaving_control_planes(context):
        try:
            await hand_over(context, leaver, heir, say)
        except Unreachable as failure:
            log.warn(f"{failure} So of its snapshots, only those that it had copied are kept.")
        except Failure as failure:
            if not context.config.backup.s3:
                raise Failure(
                    f"{failure}\nNo machine was deleted. Check that {leaver.alias} reaches SSH on {heir.name}, and "
                    "run pulumi up again. To give its snapshots up instead, first run "
                    f"`keelyard ssh {leaver.alias} sudo rm -r /var/lib/keelyard/backups`."
                ) from None
            log.warn(f"{failure}\nSo of its snapshots, only those that it had copied or put in the bucket are kept.")


def _machines_digest(context: Context) -> Output[str]:
    labels = [machine.label for machine in context.control_planes]
    return without_dependencies(Output.all(*labels, context.history.restores).apply(digest))


async def inherit(context: Context, say: Say) -> None:
    """Has one control plane take over the snapshots of those that leave or are lost. It runs before any delete."""
    saved = _record(context).get("machines")
    is_unchanged = saved is None or saved == await value_of(_machines_digest(context))
    one_leaves = leaving_control_planes(context) or leaving_holders(context)
    if not context.control_planes or (is_unchanged and not one_leaves):
        return

    answering, kept_up = [], []
    for machine in context.control_planes:
        try:
            kept_up.append(await _request(context, machine.login, say, "looking at its snapshots", "name"))
            answering.append(machine)
        except Unreachable:
            kept_up.append(f"{machine.name}_*")
    if not answering:
        raise Failure("No control plane answers SSH, so none can take over snapshots. No machine was deleted.")

    heir = answering[0]
    await _collect_from_leavers(context, heir, say)
    await _take_over(context, heir, kept_up, say)


async def _take_over(context: Context, heir: Machine, kept_up: Sequence[str], say: Say) -> None:
    """Fails if a holder that leaves may have the only copies. One that is down stops nothing."""
    doing = "taking over the snapshots of control planes that are gone"
    leaving = [login.alias for login in leaving_holders(context)]
    try:
        said = await _request(
            context, heir.login, say, doing, "inherit", *kept_up, sends_to=_holders_for(context, heir)
        )
        at_risk = [name for name in leaving if f"Not taken from {name}:" in said]
    except Failure as failure:
        said, at_risk = str(failure), leaving
    if at_risk and not context.config.backup.s3:
        raise Failure(
            f"{said}\nNo machine was deleted, as {at_risk[0]} may hold the only copies of some snapshots. Run pulumi "
            f"up again. To give them up, first run `keelyard ssh {at_risk[0]} sudo rm -r /var/lib/keelyard/held`."
        )
    if said:
        log.warn(f"{heir.name} could not take over all snapshots that other machines may hold. {said}")


def remember_holders(context: Context, inherited: Resource) -> Stash:
    """Saves who the holders are, and for which control planes `inherit` has run."""
    record = {"holders": [machine.name for machine in holders(context)], "machines": _machines_digest(context)}
    options = ResourceOptions(parent=context.parent, depends_on=[inherited])
    return Stash(f"{context.config.name}-holders", input=record, opts=options)
