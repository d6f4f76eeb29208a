"""Mistakes in the shell that runs Pulumi."""

import os
import shutil
import socket
from collections.abc import Iterator

from ..config import Problem


def _agent_answers(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as agent:
        try:
            return agent.connect_ex(path) == 0
        except OSError:
            return False


def problems() -> Iterator[Problem]:
    if (path := os.environ.get("SSH_AUTH_SOCK")) and not _agent_answers(path):
        found = f"points at {path}, where no agent answers, and Pulumi's command provider stops at that"
        yield Problem("SSH_AUTH_SOCK", f"{found}. Keelyard needs no agent: run `unset SSH_AUTH_SOCK`")
    for program in ("ssh", "ssh-agent", "bash"):
        if not shutil.which(program):
            yield Problem(program, "is not on PATH, and some steps run it on this computer. Install it")
