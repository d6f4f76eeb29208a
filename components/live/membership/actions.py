"""Defines what a plan can ask for, and how it asks for time."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeVar

from ...failure import Failure
from .picture import Unknown

_T = TypeVar("_T")

Verb = Literal[
    "apply",
    "delete",
    "patch",
    "cordon",
    "drain",
    "pause ingress",
    "resume ingress",
    "uncordon",
    "delete node",
    "drop role",
    "untaint",
    "annotate",
    "label",
    "stop api server",
    "move leader",
    "remove member",
    "upgrade core addons",
    "retain volume",
    "label namespace",
]


@dataclass(frozen=True)
class Action:
    verb: Verb
    node: str = ""  # `annotate` and `label` take several, with spaces between
    details: tuple[str, ...] = ()
    manager: str = ""  # the field manager of an `apply`, if it is not kubectl's own


def applying(objects: Iterable[object], manager: str = "") -> Action:
    return Action("apply", details=tuple(map(json.dumps, objects)), manager=manager)


class Wait(Exception):
    """Nothing is safe to do on this picture, but on a later one it may be. `names` are what is waited for."""

    def __init__(self, reason: str, *names: str) -> None:
        super().__init__(reason)
        self.names = names


def known(part: _T | Unknown) -> _T:
    """Returns a part of the picture, or raises `Wait`. So no plan acts on a part that was not seen."""
    if isinstance(part, Unknown):
        raise Wait(part.reason)
    return part


def known_or_fail(answer: _T | Unknown) -> _T:
    if isinstance(answer, Unknown):
        raise Failure(f"{answer.reason}\nRun pulumi up again.")
    return answer


def known_or(part: _T | Unknown, default: _T) -> _T:
    """Returns a part of the picture, for a report that says elsewhere what could not be seen."""
    return default if isinstance(part, Unknown) else part
