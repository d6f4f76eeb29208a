"""What is slow to make is made once, outside the checkout, and shared by every clone."""

import hashlib
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

_PULSE_SECONDS = 30


def root() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "keelyard"
    return Path(os.environ.get("KEELYARD_CACHE") or default)


def digest(*parts: str | bytes) -> str:
    """A short name for a recipe, so that editing it makes a new entry."""
    joined = b"\0".join(part.encode() if isinstance(part, str) else part for part in parts)
    return hashlib.sha256(joined).hexdigest()[:12]


def say(line: str) -> None:
    """Standard output is kept for Pulumi."""
    print(f"sandbox: {line}", file=sys.stderr, flush=True)


@contextmanager
def progress(label: str) -> Iterator[None]:
    started, done = time.monotonic(), threading.Event()

    def pulse() -> None:
        while not done.wait(_PULSE_SECONDS):
            say(f"{label}: {time.monotonic() - started:.0f} s so far")

    say(label)
    threading.Thread(target=pulse, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def folder(key: str, label: str, make: Callable[[Path], object]) -> Path:
    """The folder under `key`, made by `make` if missing. One that was cut short is never taken for whole."""
    whole = root() / key
    if whole.exists():
        return whole
    whole.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{whole}.lock"):
        if not whole.exists():
            part = Path(f"{whole}.part")
            shutil.rmtree(part, ignore_errors=True)
            part.mkdir()
            with progress(label):
                make(part)
            part.rename(whole)
    return whole
