"""Takes the cluster back to a snapshot. Its steps are triggered by the request alone, so they never run twice."""

from dataclasses import replace

from pulumi import Resource, log

from ..failure import Failure
from ..health import backups
from ..membership import steps
from ..ssh.client import Say
from ..ssh.step import Data, Step
from . import etcd, node_data
from .api import scripts
from .context import Context
from .prepare import installation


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
    libraries = ("lib/api", "lib/node", "lib/images", "lib/snapshot")

    resolved = [] if snapshot == "latest" else [snapshot]  # once, so that what was checked is what is restored

    async def named() -> str:
        if not resolved:
            names, gaps = await backups.listed([await chosen.login.host_to_dial()])
            if gaps or not names:
                why = gaps.get(chosen.name, "It has none, and no bucket has.")
                raise Failure(
                    f"{chosen.name} can't tell which snapshot is the newest. {why} Check backup.s3, or name one."
                )
            log.info(f"Restore: the newest snapshot is {names[-1]}.")
            resolved.append(names[-1])
        return resolved[0]

    async def look_first(say: Say) -> Data:
        await steps.check_restore(await context.applier("fetch-snapshot", say))
        return {"SNAPSHOT": await named()}

    async def new_certificates(say: Say) -> Data:
        return {**node_data.initializing(context, chosen), "SNAPSHOT": await named()}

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
