"""Makes Keelyard's storage classes, and the volumes that they have made, keep their data when a claim is deleted."""

import json
from collections.abc import Collection
from typing import Any

from ...failure import Failure
from .actions import Action
from .apply import Applier
from .observe import listed
from .picture import Picture, Unknown, Wanted
from .plan import volumes

_SET_BY_THE_API = ("uid", "resourceVersion", "creationTimestamp")


async def _recreate_class(cluster: Applier, live: dict[str, Any]) -> None:
    """The API refuses to change a class's reclaimPolicy. Deleting a class touches no volume."""
    metadata = {key: value for key, value in live["metadata"].items() if key not in _SET_BY_THE_API}
    retaining = json.dumps({**live, "metadata": metadata, "reclaimPolicy": "Retain"})
    answer = await cluster.api.kubectl("replace", "--force", "--validate=false", "-f", "-", stdin=retaining, seconds=60)
    if not answer.succeeded:
        remedy = "Run `pulumi up --refresh`, which also makes it again if it is gone."
        raise Failure(f"The API did not take the storage class {metadata['name']}: {answer.reason}\n{remedy}")


async def retain_volumes(cluster: Applier, classes: Collection[str]) -> None:
    found = await listed(cluster.api, dict, "storageclasses", "--show-managed-fields")
    if isinstance(found, Unknown):
        raise Failure(f"{found.reason}\nRun pulumi up again.")
    for live in found:
        if live["metadata"]["name"] in classes and live.get("reclaimPolicy") != "Retain":
            await _recreate_class(cluster, live)

    def plan(picture: Picture, wanted: Wanted, done: set[Action]) -> list[Action]:
        return volumes.retain(picture, classes)

    await cluster.converge(plan, "volumes")
