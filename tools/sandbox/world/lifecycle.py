"""Starting, entering and removing the sandbox, from outside it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil

from ..errors import SandboxError
from ..home import Home
from ..nodes import cgroups
from . import daemons

PACKAGE = __name__.removesuffix(".world.lifecycle")  # it starts with `keelyard.` when installed
IMPORT_ROOT = Path(__file__).parents[PACKAGE.count(".") + 2]


def python(module: str) -> list[str]:
    """The command that runs one of the sandbox's modules, from any directory."""
    start = f"import runpy, sys; sys.path[0] = {str(IMPORT_ROOT)!r}; runpy.run_module({f'{PACKAGE}.{module}'!r}"
    return [sys.executable, "-c", f"{start}, run_name='__main__', alter_sys=True)"]


def is_up(home: Home) -> bool:
    return daemons.alive(home.read("holder"))


def start(home: Home) -> None:
    if is_up(home):
        return
    if home.has_nodes:
        raise SandboxError("the last sandbox has died, perhaps in a reboot. Run `sandbox down`, then try again.")
    if home.path.exists() and any(home.path.iterdir()):
        raise SandboxError(f"{home.path} holds other files. Point KEELYARD_SANDBOX at a new folder.")
    home.path.mkdir(parents=True, exist_ok=True)
    home.path.chmod(0o711)
    namespaces = ["unshare", "--pid", "--net", "--mount", "--propagation=private", "--mount-proc", "--kill-child"]
    with home.edit("holder") as holder, (home.path / "holder.log").open("w") as log:
        parent = psutil.Popen(
            [*namespaces, *python("world.holder")],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            env={**os.environ, "KEELYARD_SANDBOX": str(home.path)},
            start_new_session=True,
        )
        daemons.wait_for(lambda: parent.poll() is not None or parent.children(), "the sandbox's first process")
        holder.update(daemons.identify(parent.children()[0].pid if parent.poll() is None else parent.pid))
    daemons.wait_for(lambda: (home.path / "ready").exists() or not is_up(home), "the sandbox's network")
    if not is_up(home):
        said = (home.path / "holder.log").read_text()
        remove(home)
        raise SandboxError(f"the sandbox could not start:\n{said}")


def enter(home: Home, directory: Path | None = None) -> list[str]:
    """The prefix that runs a command inside."""
    if not is_up(home):
        raise SandboxError("no sandbox is up. Run `sandbox up` first.")
    target = f"--target={home.read('holder')['pid']}"
    return ["nsenter", target, "--mount", "--net", "--pid", "env", f"--chdir={directory or Path.cwd()}"]


def remove(home: Home) -> None:
    if not home.has_nodes:
        return
    daemons.end(home.read("holder"))
    for machine in home.path.glob("machines/*"):
        cgroups.remove(machine)
    shutil.rmtree(home.path)
