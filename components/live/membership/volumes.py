"""Keeps the data of volumes: when their node is to go, and when their claim is deleted."""

import json
from collections.abc import Collection, Container
from typing import Any

from ...failure import Failure
from .actions import Action, known, known_or_fail
from .apply import Applier
from .observe import listed
from .picture import Picture, Volume, Wanted, data_id

_MOST_NAMED = 10
_SET_BY_THE_API = ("uid", "resourceVersion", "creationTimestamp")


def held_by(picture: Picture, node: str) -> list[Volume]:
    """Returns the node's local volumes. One that nothing claims still holds its data."""
    return [volume for volume in known(picture.volumes) if node in volume.nodes]


def titles(volumes: list[Volume]) -> str:
    named = ", ".join(volume.title for volume in volumes[:_MOST_NAMED])
    return named if len(volumes) <= _MOST_NAMED else f"{named} and {len(volumes) - _MOST_NAMED} more"


def why_it_must_stay(picture: Picture, node: str, may_lose: Container[str], last_machine: str = "") -> str:
    """Returns the refusal to delete the node, or nothing if that loses only what may be lost.

    `last_machine` is the label that its Node had, for when that Node has been deleted.
    """
    seen = known(picture.nodes).get(node)
    machines = [seen.machine] if seen else [last_machine, ""]

    def is_given_up(thing: str) -> bool:
        return any(data_id(thing, machine) in may_lose for machine in machines)

    kept = [volume for volume in held_by(picture, node) if not is_given_up(volume.uid)]
    if not kept or is_given_up(node):
        return ""
    return (
        f"{node} holds the local volumes {titles(kept)}. Move their data and free them (docs/addons.md#volumes). "
        f"Or, to lose the data, add {node} or those names to maintenance.allowDataLoss"
    )


async def _recreate_class(cluster: Applier, live: dict[str, Any]) -> None:
    """Recreates a class, as the API refuses to change its reclaimPolicy. Deleting a class touches no volume."""
    metadata = {key: value for key, value in live["metadata"].items() if key not in _SET_BY_THE_API}
    retaining = json.dumps({**live, "metadata": metadata, "reclaimPolicy": "Retain"})
    answer = await cluster.api.kubectl("replace", "--force", "--validate=false", "-f", "-", stdin=retaining, seconds=60)
    if not answer.succeeded:
        remedy = "Run `pulumi up --refresh`, which also makes it again if it is gone."
        raise Failure(f"The API did not take the storage class {metadata['name']}: {answer.reason}\n{remedy}")


async def retain_volumes(cluster: Applier, classes: Collection[str]) -> None:
    """Makes these storage classes, and the volumes that they have made, keep their data when a claim is deleted."""
    for live in known_or_fail(await listed(cluster.api, dict, "storageclasses", "--show-managed-fields")):
        if live["metadata"]["name"] in classes and live.get("reclaimPolicy") != "Retain":
            await _recreate_class(cluster, live)

    def plan(picture: Picture, wanted: Wanted, done: set[Action]) -> list[Action]:
        # A volume that nothing claims is being freed on purpose.
        claimed = [one for one in known(picture.volumes) if one.storage_class in classes and one.phase == "Bound"]
        return [Action("retain volume", details=(one.name,)) for one in claimed if not one.is_retained]

    await cluster.converge(plan, "volumes")
