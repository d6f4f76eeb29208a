"""Reads the resources of a stack's state."""

import json
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from ..live.access import Access
from ..live.applied import Applied
from ..live.keys import Key, Phase
from ..live.membership.api import Json
from .packed import unpacked

STASH = "-access"  # after the cluster's name in Pulumi
RECOVERED = "-recovered"  # the same. Only `keelyard recover` makes it, so the next run that finishes deletes it
SECRET = "4dabf18193072939515e22adb298388d"  # Pulumi's mark
ADDONS = "keelyard:addons:Addons"
APPS = "keelyard:apps:Apps"
FROM_APPS_SECRETS = {"keelyard/from": "apps.secrets"}  # the annotation of those Secrets
APPLIED = "applied"  # the step that notes what the others put into the cluster
_FIXED = "-fixed-settings"


def progress_step(key: Key, phase: Phase) -> str:
    return f"{key}-rotation-{phase}"


def revealed(value: Any) -> Any:
    """Takes Pulumi's wrappers off secrets, as an export has them or as the engine does."""
    if isinstance(value, list):
        return [revealed(item) for item in value]
    if not isinstance(value, dict):
        return value
    if SECRET in value:
        return revealed(json.loads(value["plaintext"]) if "plaintext" in value else value.get("value"))
    return {key: revealed(inner) for key, inner in value.items()}


def is_record(kept: Any) -> bool:
    """With --continue-on-error, Pulumi may have saved its mark for an unknown value."""
    return str(revealed(kept)).startswith("{")


def is_from_apps_secrets(manifest: Json) -> bool:
    return FROM_APPS_SECRETS.items() <= dict(manifest["metadata"].get("annotations", {})).items()


def _as_placed(inputs: Json, outputs: Json) -> Json:
    """The provider puts a kind that the API doesn't know yet in `default`, even one that has no namespace."""
    manifest: Json = revealed(inputs)
    if "namespace" in revealed(outputs.get("metadata", inputs["metadata"])):
        return manifest
    return manifest | {"metadata": {key: value for key, value in manifest["metadata"].items() if key != "namespace"}}


def applied(resources: Iterable[tuple[str, Json, Json]]) -> list[Applied]:
    """Reads the name, inputs and outputs of the add-ons' resources. Taints are one list that others write too."""
    return [
        Applied(_as_placed(inputs, outputs), revealed(outputs.get("__fieldManager")) or "keelyard")
        for name, inputs, outputs in resources
        if "kind" in inputs and not name.endswith("-taints")
    ]


class Saved:
    """The state as it was when this run began. `cluster` is always a cluster's name in Pulumi.

    :param outputs: Those of each resource, by its URN.
    """

    def __init__(self, outputs: Mapping[str, Json]) -> None:
        self._outputs = outputs
        self._unpacked: dict[str, Json] = {}
        self._urns = [(urn, *urn.split("::", 3)[2:]) for urn in outputs]

    def of_type(self, ending: str, named: Container[str] | None = None) -> Iterator[tuple[str, Json]]:
        """Yields the name and outputs of each resource whose chain of types, from its parents down, ends so."""
        for urn, types, name in self._urns:
            if types.endswith(ending) and (named is None or name in named):
                yield name, self._outputs[urn]

    def objects(self, component: str, cluster: str) -> Iterator[tuple[str, str, Json]]:
        """Yields the name, type and outputs of each Kubernetes object under a cluster's component of that type."""
        for urn, types, name in self._urns:
            if f"{component}$kubernetes:" in types and name.startswith(f"{cluster}-"):
                outputs = revealed(self._outputs[urn])
                if "metadata" in outputs:
                    yield name, types.rpartition("$")[2], outputs

    @cached_property
    def _steps(self) -> dict[str, str]:
        return {name: urn for urn, types, name in self._urns if re.search(r"keelyard:.*:(Stash|Command)$", types)}

    def _of_step(self, name: str, output: str) -> Any:
        if name not in self._unpacked:
            self._unpacked[name] = self._outputs[self._steps[name]] if name in self._steps else {}
        return revealed(self._unpacked[name].get(output))

    def names(self) -> frozenset[str]:
        """Returns those of all resources but components."""
        return frozenset(name for _, types, name in self._urns if not types.rpartition("$")[2].startswith("keelyard:"))

    def subjects(self, step: str) -> list[str]:
        """Returns the machines that have a step of that name."""
        return [name.removesuffix(f"-{step}") for name in self._steps if name.endswith(f"-{step}")]

    def stashed(self, step: str) -> Any:
        """Returns the input of the Stash of that name, or None."""
        return self._of_step(step, "input")

    def stdin(self, step: str) -> Any:
        """Returns what the Command of that name was fed, or None."""
        return self._of_step(step, "stdin")

    def mark(self, step: str) -> Any:
        """Returns the inputs that a step of that name last got through with, or None."""
        kept = self.stashed(step)
        return self.stdin(step) if kept is None else kept

    def triggers(self, step: str) -> list[Any]:
        return list(self._of_step(step, "triggers") or ())

    def connection(self, step: str) -> Json | None:
        """Returns how a remote Command reached its machine."""
        connection: Json | None = self._of_step(step, "connection")
        return connection

    def rotated(self, cluster: str) -> dict[str, int]:
        """Returns the `Progress` of each key that has reached every machine."""
        marks = {key: [self.mark(f"{cluster}-{progress_step(key, phase)}") for phase in Phase] for key in Key}
        return {key.value: max(int(mark or 0) for mark in marks[key]) for key in Key if any(marks[key])}

    def access(self, cluster: str) -> Access | None:
        kept = self.mark(cluster + STASH)
        return Access.read(unpacked(kept)).having(self.rotated(cluster)) if is_record(kept) else None

    def addons(self, cluster: str) -> list[Applied]:
        return applied((name, one.get("__inputs", {}), one) for name, _, one in self.objects(ADDONS, cluster))

    def applied_by_steps(self, cluster: str) -> list[Applied]:
        kept = self.stashed(f"{cluster}-{APPLIED}")
        by_step = json.loads(unpacked(kept))["objects"] if is_record(kept) else {}
        return [Applied.read(written, step) for step in by_step for written in by_step[step]]

    def expected(self, access: Access, cluster: str, addons: Iterable[Applied]) -> Access:
        """Adds what those who look should find, as far as the runs have come.

        `Access` is saved early, so its version may be that of a run which failed before it touched the cluster.
        """
        started, settled = self.mark(f"{cluster}-started"), self.mark(f"{cluster}-settled")
        planned = self.mark(f"{cluster}-planned")
        with_steps = [*self.subjects("upgrade-node"), *self.subjects("talos-entry")]
        return replace(
            access,
            is_powered_off=isinstance(planned, dict) and planned.get("stops", 0) > planned.get("starts", 0),
            version=started["version"] if isinstance(started, dict) else access.version,
            objects=[*addons, *self.applied_by_steps(cluster)],
            behind=settled.get("behind", ()) if isinstance(settled, dict) else (),
            leaving=[node for node in with_steps if node not in access.members],
        )

    def known_name(self, name: str, in_file: str, aliases: Container[str]) -> str:
        """Returns the name that the state knows a cluster by. Under any other it would have no history or checks."""
        clusters = {one: self.mark(one + _FIXED)["name"] for one in self.subjects(_FIXED[1:])}
        renamed = [old for old, its_name in clusters.items() if old in aliases or its_name == in_file]
        return name if name in clusters or not renamed else renamed[0]
