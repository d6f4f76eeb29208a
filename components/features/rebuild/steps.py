"""Takes a machine out of service before its site replaces it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from pulumi import Output

from ...engine.site import Named, Request
from ...engine.step import Call, IfDown, Note, Step
from ...kubeadm.run import Run
from ...live.health.repair import flush_disks
from ...live.membership import steps
from ...live.membership.apply import Applier
from ...live.membership.drain import EditedApps
from ...live.membership.picture import Wanted
from ...ssh.client import Say, Unreachable
from ...ssh.script import shared
from ...ssh.shell import Shell


class _SitesAgree(NamedTuple):
    answer: asyncio.Future[bool]


@contextmanager
def held_back(request: Request) -> Iterator[None]:
    """Keeps `take_out` from beginning until the block has ended without an error.

    Its step is declared before the sites are asked, and one of them may find that it can't make the machine again.
    So nothing in the block may wait for a machine.
    """
    answer = request.parts.add(_SitesAgree(asyncio.get_event_loop().create_future())).answer
    try:
        yield
    except BaseException as error:
        if request.edit.rebuilds.values:  # or nothing awaits it
            answer.set_exception(error)
        raise
    answer.set_result(True)


def named_machines(request: Request) -> list[Named]:
    return [Named(name) for name in request.edit.rebuilds.values]


def take_out(request: Request, machine: Named) -> Step:
    edit, name, access = request.edit, machine.name, request.last.access
    apps = request.parts.find(EditedApps)  # now, as a later one needs the provider, which waits for this step

    async def work(say: Say) -> None:
        if not access or name not in edit.rebuilds.due:
            return
        if name in edit.node_records:
            wanted = Wanted(
                stack=edit.config.name,
                version=access.version,
                nodes={},
                may_lose=edit.consent.ids,
                force_drain=edit.config.maintenance.force_drain,
                drain_seconds=edit.config.maintenance.drain_timeout,
            )
            await steps.remove_one(Applier(access.api(Shell("rebuild", say)), wanted, say, apps), name)
            if edit.node_records[name].disks and name in access.logins:
                await flush_disks([access.host(name)], say)
        elif name in access.others:
            with suppress(Unreachable):  # then its twin, if it has one, serves already
                await Shell("rebuild", say, patience=0).on(access.host(name), *shared("reboot", "step-aside"))

    agreed: Output[bool] = Output.from_input(request.parts[_SitesAgree].answer)
    value = agreed.apply(lambda _: edit.rebuilds.values[name])
    # A dead machine is the usual reason for a rebuild.
    return Step("rebuild", Call(work, value, once=True), IfDown.FAIL)


def save_rebuilt(run: Run) -> Step | None:
    """Saves that the new machines are there."""
    if not run.edit.rebuilds.values:
        return None
    return Step("rebuilt", Note(run.edit.rebuilds.values), parent=run.parent)
