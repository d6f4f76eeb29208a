"""Runs the long files that have not passed on the code as it is, the shortest first. Other arguments go to pytest."""

import argparse
import json
import math
import os
import sys
from pathlib import Path

from . import passes, tree
from .subjects import Dependencies, long_files

_PATHS_SHOWN = 3


def _reason(root: Path, test_file: str, now: dict[str, str]) -> str | None:
    """Returns why the file must run, if it must."""
    last = passes.last(root, test_file)
    if not last:
        return "it has no pass on record"
    changed = Dependencies(root, test_file).changed(last.digests, now)
    if not changed:
        return None
    more = f" and {len(changed) - _PATHS_SHOWN} more" if len(changed) > _PATHS_SHOWN else ""
    return f"{', '.join(changed[:_PATHS_SHOWN])}{more} changed since it passed on {last.commit}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="bin/test --changed", description=__doc__, allow_abbrev=False)
    parser.add_argument("--list", action="store_true", help="only say what would run, and why")
    options, for_pytest = parser.parse_known_args()
    root = Path.cwd()
    seconds, now = json.loads((root / "tests/durations.json").read_text()), tree.digests(root)
    files = sorted(long_files(root), key=lambda file: seconds.get(file, math.inf))
    due = {file: reason for file in files if (reason := _reason(root, file, now))}
    if not due:
        print(f"All {len(files)} long files have passed on this code.")
        return
    for file, reason in due.items():
        print(f"{file} ({seconds.get(file, '?')} s): {reason}")
    minutes = math.ceil(sum(seconds.get(file, 0) for file in due) / 60)
    untimed = sum(file not in seconds for file in due)
    rest = f", and {untimed} of them not timed" if untimed else ""
    print(f"{len(due)} of {len(files)} long files to run: about {minutes} min{rest}.", flush=True)
    if not options.list:
        os.execv(sys.executable, [sys.executable, "-m", "pytest", "-m", "long", *due, *for_pytest])


main()
