"""What restarts a gateway. One of two first hands its work to the other."""

from collections.abc import Sequence

from pulumi import Resource, log

from .. import power
from ..machine import Hardware
from ..ssh import hooks
from ..ssh.client import Say
from ..ssh.login import Login
from ..ssh.step import Step, command_on
from ..state.last import LastState
from ..state.resizes import resize_mark


def _step(name: str, token: str = "") -> Step:
    files = ["ssh/scripts/reboot.sh", f"hetzner/scripts/{name}-gateway.sh"]
    return Step(name, files, {"REBOOT": token}, [token])


def reboot(login: Login, token: str, parent: Resource, after: Sequence[Resource]) -> Resource:
    begun = command_on(login, _step("reboot", token), parent=parent, after=after)
    return command_on(login, _step("resume", token), parent=parent, after=[begun])


def resize(login: Login, hardware: Hardware | None, state: LastState, parent: Resource, after: Resource) -> Resource:
    """Returns the step that ends last."""
    if not (mark := resize_mark(login.alias, hardware, state, parent)):
        return after
    if hardware and hardware.changes:
        log.info(
            f"Resize: {login.alias}, {hardware.changes}. Unless there are two, the API and SSH are away meanwhile."
        )

    async def work(say: Say) -> None:
        if hardware:
            await power.resize(login.alias, hardware, lambda: _step("power-off").run(login, say, patience=0), say)
        await _step("resume").run(login, say, patience=600)

    return hooks.task(f"{login.alias}-resize", mark, work, parent, [after])
