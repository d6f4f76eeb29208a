"""What a site is asked to build, and the two kinds of site."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from pulumi import Resource, ResourceOptions

from ..config import Node, StackConfig
from ..config.site_kind import SiteKind
from ..history.edit import Edit
from ..history.record import Record
from ..history.saved import Saved
from .declare import Steps
from .keys import KeyRing
from .machine import Machine, Site

_Part = TypeVar("_Part")


class Parts:
    """Holds what a feature has built in this run, by its type, for that feature's later lines."""

    def __init__(self) -> None:
        self._parts: dict[type, Any] = {}

    def add(self, part: _Part) -> _Part:
        self._parts[type(part)] = part
        return part

    def find(self, kind: type[_Part]) -> _Part | None:
        return self._parts.get(kind)

    def __getitem__(self, kind: type[_Part]) -> _Part:
        part: _Part = self._parts[kind]
        return part


class Rebuild(NamedTuple):
    """What `maintenance.rebuild` asks of the resource that is a machine."""

    suffix: str = ""  # of its replacement trigger
    after: Sequence[Resource] = ()


@dataclass(frozen=True, eq=False)
class Request:
    """All that is known of a run before its machines are declared."""

    name: str  # the cluster's name in Pulumi
    edit: Edit
    nodes: Sequence[Node]  # a site is given only its own
    saved: Saved
    keys: KeyRing
    steps: Steps
    parent: Resource
    parts: Parts = field(default_factory=Parts)

    @property
    def config(self) -> StackConfig:
        return self.edit.config

    @property
    def last(self) -> Record:
        return self.edit.last

    @property
    def opts(self) -> ResourceOptions:
        return ResourceOptions(parent=self.parent)

    def rebuild(self, machine: str) -> Rebuild:
        if value := self.edit.rebuilds.values.get(machine):
            return Rebuild(f" {value}", [self.steps.resource(f"{machine}-rebuild")])
        return Rebuild()


class CloudKind(SiteKind):
    """It brings its own network, and the API's endpoint."""

    on_lan = False

    def build(self, request: Request) -> Site:
        raise NotImplementedError


class LanKind(SiteKind):
    """Its machines share the user's network with those of other such sites, behind virtual addresses."""

    on_lan = True

    def machines(self, request: Request) -> Sequence[Machine]:
        raise NotImplementedError
