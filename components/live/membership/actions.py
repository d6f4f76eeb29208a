"""What a plan can ask for, and how it asks for time."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeVar

from .picture import Unknown

_T = TypeVar("_T")

Verb = Literal[
    "apply",
    "delete",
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


def applying(objects: Iterable[object]) -> Action:
    return Action("apply", details=tuple(map(json.dumps, objects)))


class Wait(Exception):
    """Nothing is safe to do on this picture, but on a later one it may be. `names` are what is waited for."""

    def __init__(self, reason: str, *names: str) -> None:
        super().__init__(reason)
        self.names = names


def known(part: _T | Unknown) -> _T:
    """The only way into a part of the picture, so no plan acts on one that was not seen."""
    if isinstance(part, Unknown):
        raise Wait(part.reason)
    return part
