"""Reads the apps from the stack's state, as it was when this run began."""

from collections.abc import Iterable
from typing import NamedTuple

from ...addons.files import Manifest
from ...history.saved import Saved, revealed
from .files import Identity
from .plan import LastApps, Plan, Release

TYPE = "keelyard:apps:Apps"


class SavedObject(NamedTuple):
    name: str
    type: str
    identity: Identity
    inputs: Manifest


def resource_name(cluster: str, identity: Identity) -> str:
    name = identity.name.replace(":", "%3A")  # `::` would end a URN
    return f"{cluster}-{identity.qualified_kind}/{identity.namespace}/{name}"


def _names_for(cluster: str, release: Release) -> tuple[str, str]:
    return f"{cluster}-{release.name}", f"{cluster}-{release.name}/{release.namespace}"


def has_had_apps(state: Saved, cluster: str) -> bool:
    return any(state.of_type(TYPE, named=[cluster]))


class SavedApps:
    """Pairs the saved objects with those of the file."""

    def __init__(self, state: Saved, cluster: str, wanted: Iterable[Identity]) -> None:
        objects = {}
        for name, type_, outputs in state.objects(TYPE, cluster):
            identity = Identity.of(outputs)
            if name.startswith(f"{cluster}-{identity.qualified_kind}/"):  # another cluster's name may begin with this
                saved = SavedObject(name, type_, identity, outputs.get("__inputs", outputs))
                objects[identity, "namespace" in outputs["metadata"]] = saved
        self.listed: dict[Identity, SavedObject] = {}
        for identity in wanted:
            # It is the same object under a new apiVersion, or if it has no namespace, whatever its file says.
            for key in ((identity, True), (identity._replace(namespace="default"), False)):
                if key in objects:
                    self.listed[identity] = objects.pop(key)
        self.unlisted = list(objects.values())

        self._cluster, self._releases = cluster, dict[Release, str]()
        for name, outputs in state.of_type(f"{TYPE}$kubernetes:helm.sh/v3:Release"):
            release = Release(revealed(outputs["namespace"]), revealed(outputs["name"]))
            if name in _names_for(cluster, release):
                self._releases[release] = name
        plan, done = Plan.read(state.mark(f"{cluster}-apps-plan")), str(state.mark(f"{cluster}-apps-done"))
        unlisted = {one.name: one.identity for one in self.unlisted}
        self.summary = LastApps(plan, int(done) if done.isdigit() else 0, self.listed.keys(), unlisted, self._releases)

    def resource_of(self, release: Release) -> str:
        """A chart that moves gets another name. Pulumi would uninstall a replaced one even after an undo."""
        free = (name for name in _names_for(self._cluster, release) if name not in self._releases.values())
        return self._releases.get(release) or next(free)
