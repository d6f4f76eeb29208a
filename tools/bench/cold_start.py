"""`bin/sandbox up` with none of its own caches, and none of Go's."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tools.sandbox import commands
from tools.sandbox.errors import SandboxError

from .lab import HOME, ROOT


def _cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def measure() -> dict[str, int]:
    """The CPU time is that of the builds and of Pulumi, without the nodes'."""
    commands.down(HOME)
    with tempfile.TemporaryDirectory(dir=HOME.path.parent, prefix="keelyard-cold-") as empty:
        Path(empty).chmod(0o755)  # the nodes' own root user must reach its image
        caches = {name: f"{empty}/{name.lower()}" for name in ("KEELYARD_CACHE", "GOCACHE", "GOMODCACHE")}
        environment = {**os.environ, **caches, "KEELYARD_SANDBOX": str(HOME.path)}
        command = [f"{ROOT}/bin/sandbox", "up"]
        started, before = time.monotonic(), _cpu_seconds()
        try:
            if subprocess.call(command, cwd=ROOT, env=environment, stdout=sys.stderr):
                raise SandboxError("`bin/sandbox up` failed, so there are no figures.")
            return {"seconds": round(time.monotonic() - started), "cpuSeconds": round(_cpu_seconds() - before)}
        finally:
            commands.down(HOME)
