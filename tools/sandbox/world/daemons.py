"""Long-running helpers, known by process id and start time so that no other process is ever ended."""

import os
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from .. import cache
from ..errors import SandboxError
from ..home import Home, Record


def identify(pid: int) -> Record:
    return {"pid": pid, "started": _start_tick(pid)}


def _start_tick(pid: int) -> str | None:
    """None once the process has ended. Unlike a date, it doesn't move when the clock is set."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return None if fields[0] == "Z" else fields[19]


def alive(process: Record) -> bool:
    return bool(process) and process["started"] is not None and _start_tick(process["pid"]) == process["started"]


def end(process: Record) -> None:
    if alive(process):
        with suppress(psutil.NoSuchProcess):
            psutil.Process(process["pid"]).kill()
        wait_for(lambda: not alive(process), f"process {process['pid']} to end", seconds=120)


def wait_for(condition: Callable[[], object], what: str, seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise SandboxError(f"waited {seconds} s for {what}. Run `sandbox down`, then try again.")
        time.sleep(0.02)


def keep(home: Home, name: str, command: Sequence[str], settings: str = "") -> None:
    """Starts the daemon, unless it already runs with this command and these settings."""
    wanted = cache.digest(*command, settings)
    with home.edit("daemons") as daemons:
        running = daemons.get(name, {})
        if alive(running) and running["settings"] == wanted:
            return
        end(running)
        with (home.path / f"{name}.log").open("a") as log:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=home.path,
                env={"PATH": os.environ["PATH"]},
                start_new_session=True,
            )
        daemons[name] = {**identify(process.pid), "settings": wanted}


def stop(home: Home, name: str) -> None:
    with home.edit("daemons") as daemons:
        end(daemons.pop(name, {}))
