"""Turns shell files and data into the text that a step feeds to bash. Data is quoted, never pasted into code."""

import shlex
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

Value = str | int | bool | Sequence[str] | None

_COMPONENTS = Path(__file__).parent.parent


@cache
def source(name: str) -> str:
    """A file such as `kubeadm/scripts/join.sh`. Comments are dropped, so that editing one reruns nothing."""
    lines = (_COMPONENTS / name).read_text().splitlines()
    return "".join(f"{line}\n" for line in lines if line.strip() and not line.lstrip().startswith("#"))


def _literal(value: Value) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if value is None or isinstance(value, str | int):
        return shlex.quote("" if value is None else str(value))
    return f"({' '.join(map(shlex.quote, value))})"


def assignments(data: Mapping[str, Value]) -> str:
    return "".join(f"{name}={_literal(value)}\n" for name, value in sorted(data.items()))


def render(files: Sequence[str], data: Mapping[str, Value]) -> str:
    """One block, which bash reads whole before it runs any: a cut connection can't run half a script."""
    return "{\n" + assignments(data) + "".join(map(source, files)) + "} </dev/null\n"
