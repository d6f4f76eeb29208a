"""Which group grows by how much, and which nodes are not needed."""

from argparse import Namespace
from collections.abc import Iterator
from typing import NamedTuple

from . import Record
from .fit import Room, place, selects
from .settings import Group

_SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"


class Growth(NamedTuple):
    group: Group
    servers: int
    waste: float


def is_unschedulable(pod: Record) -> bool:
    conditions = pod.get("status", {}).get("conditions", ())
    refused = any(one["type"] == "PodScheduled" and one.get("reason") == "Unschedulable" for one in conditions)
    return refused and not pod["spec"].get("nodeName") and not stays_with_its_node(pod)


def growth(group: Group, template: Room, pods: list[Record], allowed: int) -> Growth | None:
    rooms: list[Room] = []
    for pod in pods:
        if not place(pod, rooms) and len(rooms) < allowed and template.fits(pod):
            rooms.append(template.copy())
            rooms[-1].pods.append(pod)
    if not rooms:
        return None
    idle = (1 - room.used(resource) / room.size(resource) for room in rooms for resource in ("cpu", "memory"))
    return Growth(group, len(rooms), sum(idle) / len(rooms))


def _controller(pod: Record) -> str:
    owners = pod["metadata"].get("ownerReferences", ())
    return next((owner["kind"] for owner in owners if owner.get("controller")), "")


def stays_with_its_node(pod: Record) -> bool:
    return _controller(pod) in ("DaemonSet", "Node")


def _has_local_storage(pod: Record) -> bool:
    spared = pod["metadata"].get("annotations", {}).get(f"{_SAFE_TO_EVICT}-local-volumes", "").split(",")
    return any(
        "hostPath" in volume or ("emptyDir" in volume and volume["emptyDir"].get("medium") != "Memory")
        for volume in pod["spec"].get("volumes", ())
        if volume["name"] not in spared
    )


def _blocks(pod: Record, budgets: list[Record], flags: Namespace) -> bool:
    metadata = pod["metadata"]
    own = [
        budget
        for budget in budgets
        if budget["metadata"]["namespace"] == metadata["namespace"]
        and selects(budget["spec"].get("selector"), metadata.get("labels", {}))
    ]
    if any(budget["status"]["disruptionsAllowed"] < 1 for budget in own):
        return True
    if (safe := metadata.get("annotations", {}).get(_SAFE_TO_EVICT)) in ("true", "false"):
        return bool(safe == "false")
    return bool(
        not _controller(pod)
        or (flags.skip_nodes_with_system_pods and metadata["namespace"] == "kube-system" and not own)
        or (flags.skip_nodes_with_local_storage and _has_local_storage(pod))
    )


def unneeded(candidates: list[Room], open_rooms: list[Room], budgets: list[Record], flags: Namespace) -> Iterator[str]:
    """The names of nodes that are little used, and that can all go together because their pods fit on the others."""
    for room in candidates:
        if any(room.used(one) >= room.size(one) * flags.scale_down_utilization_threshold for one in ("cpu", "memory")):
            continue
        current = next((other for other in open_rooms if other.name == room.name), room)  # with pods moved to it
        moving = [pod for pod in current.pods if not stays_with_its_node(pod)]
        moving = [pod for pod in moving if "deletionTimestamp" not in pod["metadata"]]
        others = [other.copy() for other in open_rooms if other.name != room.name]
        if all(not _blocks(pod, budgets, flags) and place(pod, others) for pod in moving):
            open_rooms = others
            yield room.name
