"""Takes the cluster back to a snapshot. Its steps are triggered by the request alone, so they never run twice."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pulumi import Resource, log

from ..failure import Failure
from ..health import backups
from ..machine import Machine
from ..membership import steps
from ..ssh.client import Say
from ..ssh.login import Login
from ..ssh.step import Data, Step
from . import copies, etcd, node_data
from .api import scripts
from .context import Context
from .leavers import leaving_control_planes
from .prepare import installation


async def _listed(control_planes: Sequence[Login], holders: Sequence[Login] = ()) -> tuple[list[str], dict[str, str]]:
    return await backups.listed(
        [await login.host_to_dial() for login in control_planes], [await login.host_to_dial() for login in holders]
    )


async def _within_reach(context: Context, chosen: Machine) -> tuple[list[str], dict[str, str]]:
    """Lists the snapshots that this control plane can fetch by itself."""
    holders = [
        machine.login for machine in (*copies.holders(context), *context.control_planes) if machine is not chosen
    ]
    return await _listed([chosen.login], [*holders, *copies.leaving_holders(context)])


def _other_control_planes(context: Context, chosen: Machine) -> list[Login]:
    staying = [machine.login for machine in context.control_planes if machine is not chosen]
    return [*staying, *leaving_control_planes(context)]


async def _newest(context: Context, chosen: Machine, names: Sequence[str], gaps: Mapping[str, str]) -> str:
    """Returns what `latest` means, where the preview could not tell. A machine that is down doesn't stop it."""
    of_others, _ = await _listed(_other_control_planes(context, chosen))
    names = backups.oldest_first([*names, *of_others])
    if chosen.name in gaps or not names:
        why = " ".join(gaps.values()) or "No machine has one, and no bucket has."
        raise Failure(f"{chosen.name} can't tell which snapshot is the newest. {why} Check backup.s3, or name one.")
    for name, reason in gaps.items():
        log.warn(f"Restore: {name} could not list all, so there may be a newer one. {reason}")
    log.info(f"Restore: the newest snapshot is {names[-1]}.")
    return names[-1]


async def _ask_other_control_planes(context: Context, chosen: Machine, snapshot: str, say: Say) -> None:
    """Gets a snapshot that no holder has from the control plane that has it, which may be leaving."""
    for login in _other_control_planes(context, chosen):
        names, _ = await _listed([login])
        if snapshot in names:
            await copies.hand_over(context, login, chosen, say)
            return


def restore(context: Context, snapshot: str, *after: Resource) -> Resource:
    taken_on = snapshot.rsplit("-", 2)[0]
    chosen = next((m for m in context.control_planes if m.name == taken_on), context.control_planes[0])
    request, name = [context.history.restores], context.config.name

    tool, image = etcd.restore_tool(context.kubernetes.version)
    unpacking = {
        "RESTORES": context.history.restores,
        "SNAPSHOT": snapshot,
        "RESTORE_TOOL": tool,
        "RESTORE_IMAGE": image,
    }
    libraries = ("lib/api", "lib/node", "lib/images", "lib/copies", "lib/snapshot")

    resolved = [] if snapshot == "latest" else [snapshot]  # once, so that what was checked is what is restored

    async def locate(say: Say) -> Data:
        names, gaps = await _within_reach(context, chosen)
        if not resolved:
            resolved.append(await _newest(context, chosen, names, gaps))
        if resolved[0] not in names:
            await _ask_other_control_planes(context, chosen, resolved[0], say)
        return {**copies.library_data(context, chosen.name), "SNAPSHOT": resolved[0], "NEWEST": names[-10:]}

    async def look_first(say: Say) -> Data:
        await steps.check_restore(await context.applier("fetch-snapshot", say))
        return await locate(say)

    async def new_certificates(say: Say) -> Data:
        if not resolved:
            await locate(say)
        located = {**copies.library_data(context, chosen.name), "SNAPSHOT": resolved[0], "NEWEST": []}
        return {**node_data.initializing(context, chosen), **located}

    # No control plane stops until each has shown that it can come back, and the snapshot lies unpacked.
    checked = []
    for machine in context.control_planes:
        check = installation(context, machine, "check-restore")
        check = replace(check.given(RESTORES=context.history.restores), triggers=request)
        checked.append(context.command(machine, check, *after))
    data = {**context.membership(chosen), **unpacking}
    step = Step("fetch-snapshot", scripts(*libraries, "fetch-snapshot"), data, request, 1800)
    fetched = context.command(chosen, step, *checked, subject=name, decide=look_first)

    halted = []
    for machine in context.control_planes:
        data = {**context.basics(machine), "RESTORES": context.history.restores}
        stopped = context.command(machine, Step("halt", scripts("lib/node", "halt"), data, request), fetched)
        # An upgrade that failed may be why the cluster is restored, and a member has only downloaded its packages.
        install = replace(installation(context, machine), name="reinstall", triggers=request)
        halted.append(context.command(machine, install, stopped))

    data = {**unpacking, "MACHINE": chosen.label}
    step = Step("restore", scripts(*libraries, "restore"), data, request, 1800)
    return context.command(chosen, step, *halted, subject=name, decide=new_certificates)
