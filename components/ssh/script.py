"""Turns shell files and data into the text that a step feeds to bash. Data is quoted, never pasted into code."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..digest import digest


@dataclass(frozen=True)
class Program:
    """A script with its data, as the value of a step that installs it."""

    file: str
    data: "Mapping[str, Value]"


Value = str | int | bool | Sequence[str] | Program | None

PRELUDE = "ssh/scripts/prelude.sh"

_COMPONENTS = Path(__file__).parent.parent
# Quotes and escapes are matched only so that a # within them is passed over.
_QUOTED_OR_COMMENT = re.compile(r"""('[^']*'|"(?:\\.|[^"\\])*"|\\.)|(?:\s+#[^\n]*|\A#[^\n]*)+""", re.DOTALL)


def files_in(folder: str) -> Callable[..., list[str]]:
    """Returns a function that turns short names, such as `lib/api`, into the paths of scripts in that folder."""
    return lambda *names: [f"{folder}/{name}.sh" for name in names]


shared = files_in("ssh/scripts")


@cache
def source(name: str) -> str:
    """Reads a file such as `kubeadm/scripts/join.sh`."""
    return (_COMPONENTS / name).read_text()


@cache
def modules(folder: str) -> list[str]:
    """Returns the name and the text of each Python file in the folder, for `put_modules`."""
    return [part for file in sorted((_COMPONENTS / folder).glob("*.py")) for part in (file.name, file.read_text())]


@cache
def without_comments(text: str) -> str:
    """Strips the comments, for `fingerprint` alone. What runs is always the file as it stands."""
    return _QUOTED_OR_COMMENT.sub(lambda found: found[1] or "", text).strip()


def _literal(value: Value) -> str:
    if isinstance(value, Program):
        return shlex.quote(assignments(value.data) + source(value.file))
    if isinstance(value, bool):
        return "true" if value else "false"
    if value is None or isinstance(value, str | int):
        return shlex.quote("" if value is None else str(value))
    return f"({' '.join(map(shlex.quote, value))})"


def assignments(data: Mapping[str, Value]) -> str:
    return "".join(f"{name}={_literal(value)}\n" for name, value in sorted(data.items()))


def render(files: Sequence[str], data: Mapping[str, Value]) -> str:
    """Joins data and files in one block. Bash reads it whole, so a cut connection can't run half a script."""
    return "{\n" + assignments(data) + "".join(map(source, files)) + "} </dev/null\n"


def fingerprint(files: Sequence[str], data: Mapping[str, Value]) -> str:
    """Returns a digest of the code and the data, but not of comments. A step runs again when this changes."""
    values = {
        name: fingerprint([value.file], value.data) if isinstance(value, Program) else value
        for name, value in data.items()
    }
    return digest([[without_comments(source(file)) for file in files], values])
