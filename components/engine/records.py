"""Saves what the next run reads. Each value is a resource, as a run that fails saves no stack outputs."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from pulumi import Input, Output, Resource, ResourceOptions, Stash

from ..config import StackConfig
from ..history import settings, values
from ..history.edit import Edit
from ..history.record import Stage, founding_settings
from ..live.keys import Key
from .private import wait_for


class Written(NamedTuple):
    """A record of this run."""

    name: str
    value: Any
    resource: Stash


def write(name: str, value: Any, parent: Resource) -> Written:
    return Written(name, value, Stash(name, input=value, opts=ResourceOptions(parent=parent)))


def keep(name: str, value: Any, parent: Resource, *, protect: bool = False) -> Stash:
    """Saves a value once. The stash's output stays what it was first given."""
    options = ResourceOptions(parent=parent, ignore_changes=["input"], protect=protect)
    return Stash(name, input=value, opts=options)


def keep_secret(name: str, value: Any, parent: Resource, *, protect: bool = False) -> Stash:
    return keep(name, Output.secret(value), parent, protect=protect)


def keep_generations(
    name: str, edit: Edit, key: Key, parent: Resource, make: Callable[[list[Output[Any]]], Any]
) -> list[Output[Any]]:
    """Saves a secret for each rotation of the key, and returns them, oldest first. `make` is given the earlier ones."""
    kept: list[Output[Any]] = []
    for generation in range(1, edit.rotations[key].generation + 1):
        stash = keep_secret(f"{name}-{key}-keys-{generation}", make([*kept]), parent, protect=edit.config.protect)
        kept.append(stash.output)
    return kept


def _with_digests(config: StackConfig, by_node: dict[str, Any]) -> Input[dict[str, Any]]:
    """Encrypts digests of the nodes' settings if one may be secret, as a short secret could be guessed."""
    return by_node if config.origin.node_settings_are_public else Output.secret(by_node)


def save_planned(name: str, edit: Edit, parent: Resource) -> Written:
    """Waits until the record is saved, so that no machine is touched by a run that left none."""
    planned = edit.planned.written()
    planned["settings"] = _with_digests(edit.config, planned["settings"])
    for field in planned.keys() & {"attempt", "password"}:
        planned[field] = Output.secret(planned[field])
    written = write(f"{name}-planned", planned, parent)
    wait_for(written.resource.urn)
    # These follow the file until there is a cluster. They come second, as an edit is counted by differing from them.
    options = ResourceOptions(parent=parent, ignore_changes=["input"] if edit.last.has_cluster else None)
    wait_for(Stash(f"{name}-fixed-settings", input=founding_settings(edit.config), opts=options).urn)
    return written


def to_save(config: StackConfig, stage: Stage) -> dict[str, Any]:
    written = stage.written()
    return written | {"nodes": _with_digests(config, written["nodes"])}


def finished(edit: Edit) -> Output[str]:
    attempt = max(edit.planned.attempt.number, edit.last.finished_attempt)
    record = {"attempt": attempt, "settings": settings.digests(edit.config), "values": values.of(edit.config)}
    return Output.secret(json.dumps(record, sort_keys=True))
