"""Calls Pulumi's own command, so that any backend and secrets provider works.

Secrets go through pipes of their own. They stay off the disk, and Pulumi keeps the terminal to ask for a passphrase.
"""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from typing import Any

from ..failure import Failure
from ..live.membership.api import Json


class Pulumi:
    def __init__(self, stack: str | None) -> None:
        if not shutil.which("pulumi"):
            raise Failure("pulumi is not on PATH. Install it.")
        self._stack = [f"--stack={stack}"] if stack else []

    def _start(self, *words: str, **options: Any) -> "subprocess.Popen[str]":
        stdin = None if sys.stdin.isatty() else subprocess.DEVNULL
        quiet = {"PULUMI_SKIP_UPDATE_CHECK": "true"}
        options = {"stdin": stdin, "stdout": sys.stderr, "env": os.environ | quiet, **options}
        return subprocess.Popen(["pulumi", *words, *self._stack], text=True, **options)

    def _check(self, process: "subprocess.Popen[str]", verb: str) -> None:
        if process.returncode:
            raise Failure(f"Pulumi could not {verb} the stack, and says why above. Run this in the project's folder.")

    def output(self, *words: str) -> str:
        with self._start(*words, stdout=subprocess.PIPE) as process:
            text = process.communicate()[0]
        self._check(process, "read")
        return text

    def export(self, *flags: str) -> Json:
        reading, writing = os.pipe()
        with self._start("stack", "export", *flags, f"--file=/dev/fd/{writing}", pass_fds=[writing]) as process:
            os.close(writing)
            with os.fdopen(reading) as pipe:
                text = pipe.read()
        self._check(process, "read")
        return dict(json.loads(text))

    def import_(self, state: Json) -> None:
        reading, writing = os.pipe()
        with self._start("stack", "import", f"--file=/dev/fd/{reading}", pass_fds=[reading]) as process:
            os.close(reading)
            with suppress(BrokenPipeError), os.fdopen(writing, "w") as pipe:
                json.dump(state, pipe)
        self._check(process, "write")
