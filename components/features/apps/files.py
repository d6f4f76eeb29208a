"""Reads the files that `apps` names, before anything is made."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ...addons.files import Manifest
from ...config import Problem
from ...config.apps import Apps
from ...config.errors import refuse
from .documents import documents

_SUFFIXES, _MOST_OBJECTS = (".yaml", ".yml", ".json"), 2000
_ADDED = ("kubectl.kubernetes.io/last-applied-configuration", "managedFields", "resourceVersion", "uid")
_OWN_GROUPS = """
    admissionregistration apiregistration certificates coordination discovery flowcontrol.apiserver networking node
    rbac.authorization resource scheduling storage
"""
# Keelyard never deletes these. With a Namespace or a CRD, all of its objects would go.
HOLD_DATA = ("Namespace", "PersistentVolumeClaim", "PersistentVolume", "CustomResourceDefinition")


class Identity(NamedTuple):
    group: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, manifest: Manifest) -> "Identity":
        metadata, group = manifest["metadata"], manifest["apiVersion"].rpartition("/")[0]
        return cls(group, manifest["kind"], metadata.get("namespace") or "default", metadata["name"])

    @property
    def qualified_kind(self) -> str:
        return f"{self.kind}.{self.group}".rstrip(".").lower()

    @property
    def is_built_in(self) -> bool:
        return "." not in self.group or self.group.removesuffix(".k8s.io") in _OWN_GROUPS.split()

    def __str__(self) -> str:
        return (
            f"{self.kind} {self.name}" if self.namespace == "default" else f"{self.kind} {self.namespace}/{self.name}"
        )


@dataclass
class Bundle:
    crds: list[Manifest] = field(default_factory=list)
    objects: dict[Identity, Manifest] = field(default_factory=dict)
    values: dict[str, dict[str, Any]] = field(default_factory=dict)  # by chart


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = (file for file in path.rglob("*") if file.suffix.lower() in _SUFFIXES and file.is_file())
    return sorted(file for file in found if not any(part[0] == "." for part in file.relative_to(path).parts))


def _as_written(exported: Manifest) -> Manifest:
    """Without what `kubectl get` adds. Its annotation repeats a Secret's data, where nothing would hide it."""
    metadata = {key: value for key, value in exported["metadata"].items() if key not in _ADDED}
    if annotations := metadata.get("annotations"):
        metadata["annotations"] = {key: value for key, value in annotations.items() if key not in _ADDED}
    return {key: value for key, value in exported.items() if key != "status"} | {"metadata": metadata}


def _objects(listed: list[Any]) -> Iterator[Manifest]:
    for number, one in enumerate(listed, 1):
        kind = one.get("kind") if isinstance(one, dict) else None
        if isinstance(kind, str) and kind.endswith("List") and isinstance(one.get("items"), list):
            yield from _objects(one["items"])
            continue
        if kind and str(one.get("apiVersion")).startswith("kustomize.config.k8s.io/"):
            raise ValueError("is for Kustomize, which Keelyard doesn't run. List the output of `kubectl kustomize`")
        metadata = one.get("metadata") if kind else None
        parts = (kind, one.get("apiVersion"), metadata.get("name")) if isinstance(metadata, dict) else (None,)
        if not all(part and isinstance(part, str) for part in parts):
            found = f"has no apiVersion, kind and metadata.name, all as text, in its object {number}"
            raise ValueError(f"{found}. Add them, or move the file out of apps.manifests")
        if not isinstance(one["metadata"].get("annotations") or {}, dict):
            raise ValueError(f"has annotations that are no map, in its object {number}. Write them as key: value")
        if not isinstance(one["metadata"].get("namespace") or "", str):
            raise ValueError(f"has a namespace that is not text, in its object {number}. Give one name, in quotes")
        yield _as_written(one)


def overlaid(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Merges maps key by key, as Helm does with its files of values."""
    both = (key for key in over if isinstance(over[key], dict) and isinstance(base.get(key), dict))
    return {**base, **over, **{key: overlaid(base[key], over[key]) for key in both}}


def _read_manifests(apps: Apps, root: Path, taken: Collection[Identity], bundle: Bundle) -> Iterator[Problem]:
    values = {(root / name).resolve() for chart in apps.charts.values() for name in chart.values_files}
    files = {file.resolve(): file for name in apps.manifests for file in _files(root / name)}
    sources = dict.fromkeys(taken, "Keelyard's add-ons")
    for file in (file for real, file in files.items() if real not in values):
        name = str(file.relative_to(root) if file.is_relative_to(root) else file)
        try:
            for manifest in _objects(documents(file)):
                if (identity := Identity.of(manifest)) in sources:
                    found = f"has the {identity.kind} {identity.name}, which is also in {sources[identity]}"
                    raise ValueError(f"{found}. Remove it here")
                sources[identity] = name
                if identity.kind == "CustomResourceDefinition":
                    bundle.crds.append(manifest)
                else:
                    bundle.objects[identity] = manifest
        except ValueError as error:
            yield Problem("apps.manifests", f"{name} {error}")
        if len(bundle.objects) > _MOST_OBJECTS:
            yield Problem("apps.manifests", f"has more objects than the limit of {_MOST_OBJECTS}. Use charts or Flux")
            return


def _read_values(apps: Apps, root: Path, bundle: Bundle) -> Iterator[Problem]:
    for name, chart in apps.charts.items():
        values: dict[str, Any] = {}
        for file in chart.values_files:
            try:
                for document in documents(root / file):
                    if not isinstance(document, dict):
                        raise ValueError("must be a map, as in key: value")
                    values = overlaid(values, document)
            except ValueError as error:
                yield Problem(f"apps.charts.{name}.valuesFiles", f"{file} {error}")
        bundle.values[name] = overlaid(values, chart.values)


def read(apps: Apps, root: Path, taken: Collection[Identity] = ()) -> Bundle:
    """`taken` has the objects that Keelyard applies itself."""
    bundle = Bundle()
    refuse([*_read_manifests(apps, root, taken, bundle), *_read_values(apps, root, bundle)])
    return bundle


def in_the_way(bundle: Bundle, leaving: Collection[Identity]) -> Iterator[Problem]:
    """Pulumi deletes last, so an add-on that leaves in this run would take the apps' objects with it."""
    for one in sorted(leaving):
        if one in bundle.objects and one.kind != "Namespace":  # which an add-on leaves behind
            found = f"needs the {one.kind} {one.name}, which this run deletes with one of Keelyard's add-ons"
            yield Problem("apps", f"{found}. Run `pulumi up` without that app first, and then add it")
            return
