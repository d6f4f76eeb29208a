"""Runs other programs so that a signal reaches them only through us."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from .errors import Failed
from .terminal import Terminal

# On its first SIGINT, Pulumi finishes the steps under way and saves them. Killed sooner, it forgets what they made.
_GRACE_SECONDS = 600


@dataclass
class Programs:
    terminal: Terminal
    folder: Path
    environment: Mapping[str, str]

    def run(self, *words: str | Path, seconds: float = 60, shown: bool = False, stdin: str = "") -> str:
        """Returns standard output. With `shown`, both streams also go to the screen as they come."""
        self.terminal.stop_if_asked()
        with ExitStack() as files:
            # Files, as a pipe would break if we were killed, and stay open if a grandchild lived on.
            given, out, err = (files.enter_context(tempfile.TemporaryFile(dir=self.folder)) for _ in range(3))
            given.write(stdin.encode())
            given.seek(0)
            try:
                process = subprocess.Popen(
                    words,
                    stdin=given,
                    stdout=out,
                    stderr=out if shown else err,
                    cwd=self.folder,
                    env=self.environment,
                    start_new_session=True,
                )
            except OSError as error:
                raise Failed(f"{words[0]} could not be started: {error.strerror}") from None
            in_time = self._wait(process, seconds, out.fileno() if shown else None)
            stdout, stderr = (_read(file.fileno()).decode(errors="replace") for file in (out, err))
        if process.returncode or not in_time:
            self.terminal.stop_if_asked()
            how = f"ended with status {process.returncode}" if in_time else f"did not end within {seconds:.0f} s"
            raise Failed(f"`{_short(words)}` {how}", stdout + stderr)
        return stdout

    def _wait(self, process: subprocess.Popen[bytes], seconds: float, shown: int | None) -> bool:
        """Returns whether it ended by itself."""
        deadline, stopping, seen = time.monotonic() + seconds, False, 0
        while True:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
            ended = process.returncode is not None
            if shown is not None:
                new = _read(shown, seen)
                if lines := new if ended else new[: new.rfind(b"\n") + 1]:
                    self.terminal.say(lines.decode(errors="replace").removesuffix("\n"))
                    seen += len(lines)
            if ended:
                return not stopping
            if not stopping and (self.terminal.should_stop or time.monotonic() > deadline):
                if shown is not None:
                    self.terminal.say("Stopping. Pulumi first finishes the steps under way, which can take minutes.")
                process.send_signal(signal.SIGINT)
                deadline, stopping = time.monotonic() + (5 if shown is None else _GRACE_SECONDS), True
            elif time.monotonic() > deadline:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)


def _read(descriptor: int, start: int = 0) -> bytes:
    """Leaves alone the file's position, which the program shares."""
    return os.pread(descriptor, os.fstat(descriptor).st_size - start, start)


def _short(words: Sequence[str | Path]) -> str:
    return " ".join([word for word in words if isinstance(word, str) and not word.startswith("-")][:3])
