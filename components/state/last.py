"""The stack's state as it was when this run began."""

import re
from collections.abc import Container, Iterator
from functools import cached_property
from typing import Any

from google.protobuf.json_format import MessageToDict

from ..health.access import STASH, Access, Applied, applied, is_record, revealed
from .private import saved_resources


class LastState:
    def __init__(self) -> None:
        self._resources = saved_resources()

    def of_type(self, ending: str, named: Container[str] | None = None) -> Iterator[tuple[str, dict[str, Any]]]:
        """The name and outputs of each resource whose chain of types, from its parents down, ends so."""
        for urn in self._resources:
            types, name = urn.split("::", 3)[2:]
            if types.endswith(ending) and (named is None or name in named):
                yield name, MessageToDict(self._resources[urn]["outputs"])

    def objects(self, component: str, cluster: str) -> Iterator[tuple[str, str, dict[str, Any]]]:
        """The name, type and outputs of each Kubernetes object under a cluster's component of that type."""
        for urn in self._resources:
            types, name = urn.split("::", 3)[2:]
            if f"{component}$kubernetes:" in types and name.startswith(f"{cluster}-"):
                outputs = revealed(MessageToDict(self._resources[urn]["outputs"]))
                yield from [(name, types.rpartition("$")[2], outputs)] if "metadata" in outputs else ()

    def _outputs(self, name: str) -> dict[str, Any]:
        return revealed(MessageToDict(self._named[name]["outputs"])) if name in self._named else {}

    @cached_property
    def _named(self) -> dict[str, Any]:
        steps = (urn for urn in self._resources if re.search(r"keelyard:.*:(Stash|Command)::", urn))
        return {urn.split("::", 3)[3]: self._resources[urn] for urn in steps}

    def mark(self, step: str) -> Any:
        """What a step of that name last ran with, or None."""
        outputs = self._outputs(step)
        return outputs.get("input", outputs.get("stdin"))

    def triggers(self, step: str) -> list[Any]:
        return list(self._outputs(step).get("triggers", ()))

    def adopted_at(self, cluster: str) -> str | None:
        """Its version, once every node is known for a member. From then on, Keelyard's own changes would show in it."""
        version: str | None = self.mark(f"{cluster}-adopt-nodes")
        return version

    def access(self, cluster: str) -> Access | None:
        """`cluster` is its name in Pulumi."""
        kept = self.mark(cluster + STASH)
        return Access.read(kept) if is_record(kept) else None

    def addons(self, cluster: str) -> list[Applied]:
        own = (urn for urn in self._resources if "keelyard:addons:Addons$kubernetes:" in urn)
        saved = ((urn, revealed(MessageToDict(self._resources[urn]["outputs"]))) for urn in own)
        return applied((urn, outputs.get("__inputs", {}), outputs) for urn, outputs in saved if f"::{cluster}-" in urn)
