"""What restarts a gateway. One of two first hands its work to the other."""

from pulumi import Resource, log

from ..engine import resizing
from ..engine.login import Login
from ..engine.machine import Hardware
from ..engine.script import Script
from ..engine.site import Request
from ..engine.step import Call, Command, Step
from ..ssh.client import Say


def _script(name: str, token: str = "", **data: str) -> Script:
    files = ["ssh/scripts/reboot.sh", f"hetzner/scripts/{name}-gateway.sh"]
    return Script(name, files, {"REBOOT": token, **data}, [token])


def reboot(login: Login, private_address: str, token: str) -> list[Step]:
    scripts = {"reboot": _script("reboot", token), "resume": _script("resume", token, ADDRESS=private_address)}
    return [Step(name, Command(login, script), subject=login.alias) for name, script in scripts.items()]


def resize(
    request: Request, login: Login, private_address: str, hardware: Hardware | None, parent: Resource
) -> Step | None:
    name = login.alias
    if not (number := resizing.resize_number(request, name, hardware, parent)):
        return None
    if hardware and hardware.changes:
        log.info(f"Resize: {name}, {hardware.changes}. Unless there are two, the API and SSH are away meanwhile.")

    async def work(say: Say) -> None:
        if hardware:
            await resizing.resize(name, hardware, lambda: _script("power-off").run(login, say, patience=0), say)
        await _script("resume", ADDRESS=private_address).run(login, say, patience=600)

    return Step("resize", Call(work, number), subject=name)
