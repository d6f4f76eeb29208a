"""Calls the real `talosctl`. The credential and the config go through pipes, so neither reaches a disk."""

import asyncio
import json
import re
import shutil
import subprocess
from dataclasses import dataclass

from ...failure import Failure
from ...live.membership.api import Answer

INSTALL_IT = "Get it from https://github.com/siderolabs/talos/releases"
_WITH_LOGIN = 'IFS= read -r login; exec talosctl "$@" --talosconfig <(printf %s "$login")'
_SECONDS_TO_LOOK = 5
_SECONDS_TO_PULL = 900


async def call(*words: str, login: str = "", stdin: str = "", seconds: float = 60) -> Answer:
    """`login` is a talosconfig on one line."""
    # ssh/client.py says why a program needs its path, and why no other descriptor can be passed.
    command = [shutil.which("bash") or "bash", "-c", _WITH_LOGIN if login else 'exec talosctl "$@"', "bash", *words]
    pipe, text = subprocess.PIPE, f"{login}\n{stdin}" if login else stdin
    process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=pipe, close_fds=False)
    try:
        stdout, stderr = await asyncio.wait_for(process.communicate(text.encode()), seconds)
    except TimeoutError:
        return Answer(False, "", "")
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    return Answer(process.returncode == 0, stdout.decode(errors="replace"), stderr.decode(errors="replace"))


def words_of(answer: Answer) -> str:
    """Returns talosctl's reason on one line. It leaves out a diff, which would show the config's secrets."""
    return " ".join(answer.stderr.partition("diff:")[0].split())[:600] or "no answer in time"


async def own_minor() -> int | None:
    found = re.search(r"\bv1\.(\d+)\.", (await call("version", "--client", "--short")).stdout)
    return int(found[1]) if found else None


async def validate(config: str) -> Answer:
    return await call("validate", "--mode=metal", "--config=/dev/stdin", stdin=config)


async def ask_for_maintenance_mode(address: str) -> Answer:
    """Succeeds only in maintenance mode, as a machine with a config wants a certificate first."""
    answer = await call("version", "--insecure", f"--nodes={address}", seconds=_SECONDS_TO_LOOK)
    # Talos 1.12 refuses the call, in these words (siderolabs/talos: internal/app/maintenance/server.go).
    return answer._replace(succeeded=answer.succeeded or "in maintenance mode" in answer.stderr)


async def install(address: str, config: str, fingerprint: str | None) -> Answer:
    pinned = [f"--cert-fingerprint={fingerprint}"] if fingerprint else []
    return await call("apply-config", "--insecure", f"--nodes={address}", *pinned, "--file=/dev/stdin", stdin=config)


@dataclass(frozen=True)
class Machine:
    """A machine that has its config."""

    name: str
    address: str
    login: str

    async def _call(self, *words: str, stdin: str = "", seconds: float = 60) -> Answer:
        where = (f"--endpoints={self.address}", f"--nodes={self.address}")
        return await call(*words, *where, login=self.login, stdin=stdin, seconds=seconds)

    async def _require(self, doing: str, *words: str, stdin: str = "", seconds: float = 60) -> str:
        if not (answer := await self._call(*words, stdin=stdin, seconds=seconds)).succeeded:
            raise Failure(f"{self.name}: talosctl failed while {doing}.\n  | {words_of(answer)}\nRun pulumi up again.")
        return answer.stdout

    async def read(self, path: str) -> Answer:
        answer = await self._call("read", path, seconds=_SECONDS_TO_LOOK)
        return answer._replace(stdout=answer.stdout.strip())

    async def greet(self) -> Answer:
        """Succeeds if this very node answers. The credential would open any other of the cluster too."""
        answer = await self.read("/proc/sys/kernel/hostname")
        if answer.succeeded and answer.stdout != self.name.partition(".")[0]:
            raise Failure(f"{self.name}: the machine at {self.address} is {answer.stdout}. Correct the address.")
        return answer

    async def boot_id(self) -> str:
        """Returns nothing while it doesn't answer."""
        answer = await self.read("/proc/sys/kernel/random/boot_id")
        return answer.stdout if answer.succeeded else ""

    async def version(self) -> str:
        said = await self._require("asking for its version", "version", "--json")
        return str(json.loads(said)["version"]["tag"]).removeprefix("v")

    async def apply(self, config: str) -> None:
        """It never reboots, as the node may not be drained."""
        await self._require("sending its config", "apply-config", "--mode=no-reboot", "--file=/dev/stdin", stdin=config)

    async def reboot(self) -> None:
        await self._require("rebooting it", "reboot", "--wait=false")

    async def upgrade(self, image: str) -> None:
        # From 1.13 it would drain with a kubeconfig that workers don't give (cmd/talosctl/cmd/talos/drain.go).
        flags = ["--drain=false"] if (await own_minor() or 0) >= 13 else []
        await self._require(
            f"upgrading it to {image}", "upgrade", f"--image={image}", "--wait=false", *flags, seconds=_SECONDS_TO_PULL
        )
