"""Reads the records of releases 1 and 2, whose defaults were ingress-nginx and no enforcement of NetworkPolicies."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..config import Problem, StackConfig
from .record import Record
from .settings import digest_of


def is_older(record: Record) -> bool:
    return bool(record) and "ingress" not in record


def completed(record: Record, addons: Iterable[Mapping[str, Any]]) -> Record:
    """Adds what such a record leaves unsaid, as the saved add-ons show it. Without any, the controller is not known."""
    objects = list(addons)
    images = {
        one["metadata"].get("labels", {}).get("keelyard/role"): one["spec"]["template"]["spec"]["containers"][0][
            "image"
        ]
        for one in objects
        if one.get("kind") == "DaemonSet"
    }
    if "ingress" in images:
        controller = "traefik" if "traefik" in images["ingress"] else "nginx"
    else:
        controller = "none" if objects else ""
    return {**record, "ingress": controller, "networkPolicy": "network-policy" in images}


def namespaces(addons: Iterable[tuple[str, str, Mapping[str, Any]]]) -> dict[str, str]:
    """By resource name. Those releases saved no `retainOnDelete` for them, so they must be declared once more."""
    return {name: one["metadata"]["name"] for name, _, one in addons if one.get("kind") == "Namespace"}


def unnamed_controller(config: StackConfig, before: Record) -> Iterator[Problem]:
    """Stops a file that got ingress-nginx by default, as it would now switch the cluster to Traefik."""
    if before["ingress"] in ("nginx", "") and not config.join and "controller" not in config.ingress.model_fields_set:
        found = "is not set, so the cluster has had ingress-nginx, and the default is now Traefik"
        keep = "To keep ingress-nginx, add `keelyard:ingress: {controller: nginx}`"
        yield Problem("ingress.controller", f"{found}. {keep}. To switch, write traefik there (docs/ingress.md)")


def digests(config: StackConfig, saved: Mapping[str, str]) -> dict[str, str]:
    """Rewrites the saved digests of settings, which leave out each that was at its default, for today's defaults."""
    changed: dict[str, tuple[object, object]] = {"kubernetes.networkPolicy": (False, True)}
    if not config.join:
        changed["ingress.controller"] = ("nginx", "traefik")
    rewritten = dict(saved)
    for path, (old, new) in changed.items():
        if rewritten.setdefault(path, digest_of(old)) == digest_of(new):
            del rewritten[path]
    return rewritten
