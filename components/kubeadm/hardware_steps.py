"""The steps that follow a machine's hardware: its data disks, and its size."""

import asyncio
from collections.abc import Iterator, Sequence

from pulumi import CustomResource, Output, Resource

from .. import power
from ..failure import Failure
from ..machine import Hardware, Machine
from ..membership import steps
from ..ssh import hooks
from ..ssh.client import Say
from ..ssh.step import Data, Step, run_on
from ..state.private import value_of
from . import node_steps
from .api import scripts
from .context import Context


def disks(context: Context, machine: Machine) -> list[Resource]:
    """It stays once the node has had a disk, as one that leaves the file must be unmounted."""
    wanted = machine.node.pool.data_disks
    edits = context.history.revisions.get(f"disks of {machine.node.pool_name}")
    if not edits:
        return []
    data = {
        **context.basics(machine),
        "DEVICES": [machine.disks.devices[disk.id] for disk in wanted],
        "MOUNTS": [disk.mount or "" for disk in wanted],
        "GIBIBYTES": [str(disk.gibibytes) for disk in wanted],
    }
    files = scripts("ssh/scripts/apt", "ssh/scripts/units", "disks")
    step = Step("disks", files, data, [machine.id, edits], seconds=1800, secret=False)
    after = [machine.ready, *machine.disks.after]

    async def attach(say: Say) -> Data:
        await asyncio.to_thread(machine.disks.attach)
        return {}

    return [run_on(machine.login, step, parent=context.parent, after=after, hold=context.hold(machine), decide=attach)]


def _is_known_to_be_off(hardware: Hardware) -> bool:
    try:
        return hardware.is_off()
    except Failure:
        return False


def resize(context: Context, machine: Machine, number: str, *after: Resource) -> CustomResource:
    name, hardware = f"{machine.name}-resize", machine.hardware
    mark = Output.from_input(number)
    # One that is off may have been shut down by this very step, and nothing else would start it.
    if not (hardware and context.history.state.mark(name) != number and _is_known_to_be_off(hardware)):
        mark = context.hold(machine)(name, mark)

    async def work(say: Say) -> None:
        async def shut_down() -> None:
            await steps.make_way(await context.applier("resize", say, machine), machine.name, drain=True)
            files = scripts("ssh/scripts/reboot", "lib/stop-node", "power-off")
            await Step("power-off", files, context.basics(machine)).run(machine.login, say, patience=0)

        if not hardware or await value_of(mark) != number:
            return
        try:
            await power.resize(machine.name, hardware, shut_down, say)
        except power.Unchanged:
            await node_steps.resume(context, machine, say)
            raise
        await node_steps.resume(context, machine, say)

    return hooks.task(name, mark, work, context.parent, after)


def describe_resizes(machines: Sequence[Machine]) -> Iterator[str]:
    due = [machine for machine in machines if machine.hardware and machine.hardware.changes]
    by_change: dict[str, list[str]] = {}
    for machine in due:
        by_change.setdefault(machine.hardware.changes if machine.hardware else "", []).append(machine.name)
    for change, names in by_change.items():
        yield f"Resize: {', '.join(names)}, {change}. Each is drained and restarted in turn."
    if len(lone := [m for m in machines if m.node.is_control_plane]) == 1 and lone[0] in due:
        yield f"Beware: {lone[0].name} is the only control plane, so the API is away while it is resized."
