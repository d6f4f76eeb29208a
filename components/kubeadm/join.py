"""Makes a machine a member of the cluster."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import NamedTuple

from pulumi import Input

from ..engine.private import without_dependencies
from ..engine.site import Machine
from ..engine.step import Command, Data, Script, Step
from ..failure import Failure
from ..live.membership import steps, volumes
from ..live.membership.plan import turn_of
from ..ssh.client import Say
from . import node_data
from .inspection import inspect
from .run import Run, scripts

SCRIPT = Script("join", scripts("lib/api", "lib/node", "join"), seconds=900)


class BeforeJoin(NamedTuple):
    """A part of a run, with what a control plane needs first, if only the live cluster can tell."""

    work: Callable[[Machine, Say], Awaitable[None]]


def join(run: Run, machine: Machine) -> Step:
    """Runs `kubeadm join`, unless the node is a member."""

    async def decide(say: Say) -> Data:
        found, must_join = await inspect(run, machine, say), True
        if found.is_member and run.last.is_first_run and not (run.config.join or run.config.adopt):
            must_join = False  # it has just run `init`
        elif found.is_member or found.has_tried:
            cluster = await run.applier("join", say, machine)
            must_join = await steps.must_join(cluster, machine.name, is_member=found.is_member)
        elif machine.name in run.last.joined:
            await volumes.refuse_reinstalled(await run.applier("join", say, machine), machine.name)
        if must_join and machine.node.is_control_plane and run.edit.upgrades:
            await _snapshot_before_new_version(run, machine, say)
        if machine.node.is_control_plane and (before := run.parts.find(BeforeJoin)):
            await before.work(machine, say)
        has_settings = run.last.is_first_run and not (run.config.adopt or run.edit.restores)  # from this run's `init`
        return {**node_data.joining(run, machine), "MUST_JOIN": must_join, "MUST_UPLOAD": not has_settings}

    # A node must join again after it was halted for a restore, or taken out of the file.
    departures = run.edit.planned.departures.get(machine.name, 0)
    triggers: list[Input[str | int]] = [without_dependencies(machine.id), run.edit.restores, departures]
    return Step("join", Command(machine.login, replace(SCRIPT, triggers=triggers), decide), is_verified=True)


async def _snapshot_before_new_version(run: Run, machine: Machine, say: Say) -> None:
    """Takes a snapshot on a leaving control plane, if this one is the first to bring a new version.

    That is how prepared control planes are upgraded. An upgrade in place has taken its own by now.
    """
    if run.config.join or not (old := run.leaving_control_planes):
        return
    cluster = await run.applier("join", say)
    turn = await cluster.ask(lambda seen: turn_of(seen, cluster.wanted, machine.name, owns_cluster=True))
    if not turn.is_first:
        return
    reasons = []
    for login in old:
        script = Script("before-upgrade", scripts("before-upgrade"), {"NODE": login.alias}, seconds=1800)
        try:
            if (await script.run(login, say, patience=20, advice="")).strip():
                return
            reasons.append(f"{login.alias}: It is no member of the cluster.")
        except Failure as failure:
            reasons.append(str(failure))
    remedy = f"No snapshot was taken, so {machine.name} has not joined. Fix an old control plane, and run pulumi up."
    raise Failure("\n".join([*reasons, remedy]))
