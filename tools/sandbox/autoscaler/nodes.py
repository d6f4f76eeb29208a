"""What the autoscaler makes of a Node, and how it imagines a group's next one."""

from datetime import datetime

from . import Record
from .cloud import GROUP_LABEL, Cloud
from .fit import HOSTNAME, Room
from .settings import Group

TO_BE_DELETED = "ToBeDeletedByClusterAutoscaler"
_STARTUP = ("startup-taint.cluster-autoscaler.kubernetes.io/", "ignore-taint.cluster-autoscaler.kubernetes.io/")
_NOT_READY = (*_STARTUP, "node.kubernetes.io/not-ready", "node.kubernetes.io/network-unavailable")
_PASSING = (*_STARTUP, "node.kubernetes.io/", "node.cloudprovider.kubernetes.io/")
_SETTLING_SECONDS = 60
_KUBE_PROXY = {"metadata": {}, "spec": {"containers": [{"resources": {"requests": {"cpu": "100m"}}}]}}


def _seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def age(node: Record, now: float) -> float:
    return now - _seconds(node["metadata"]["creationTimestamp"])


def has_taint(node: Record, prefixes: str | tuple[str, ...]) -> bool:
    return any(taint["key"].startswith(prefixes) for taint in node["spec"].get("taints", ()))


def _readiness(node: Record) -> Record:
    return next((one for one in node["status"].get("conditions", ()) if one["type"] == "Ready"), {})


def is_ready(node: Record) -> bool:
    return _readiness(node).get("status") == "True" and not has_taint(node, _NOT_READY)


def takes_pods(node: Record) -> bool:
    return is_ready(node) and not node["spec"].get("unschedulable") and not has_taint(node, TO_BE_DELETED)


def is_good_sample(node: Record, now: float) -> bool:
    return takes_pods(node) and now - _seconds(_readiness(node)["lastTransitionTime"]) > _SETTLING_SECONDS


def room_of(node: Record, pods: list[Record]) -> Room:
    name = node["metadata"]["name"]
    own = [pod for pod in pods if pod["spec"].get("nodeName") == name]
    labels, taints = node["metadata"].get("labels", {}), node["spec"].get("taints", [])
    return Room(name, labels, taints, node["status"].get("allocatable", {}), own)


def template(cloud: Cloud, group: Group, sample: Record | None, daemon_sets: list[Record]) -> Room:
    """A Node that the group has had is the pattern. Until there is one, the config and the server type are."""
    if sample:
        room = room_of(sample, [])
        room.taints = [taint for taint in room.taints if not taint["key"].startswith(_PASSING)]
    else:
        kind = cloud.server_type(group)
        # Upstream gives no kubernetes.io/os, and before 1.34 only the beta label for the type.
        labels = {
            "beta.kubernetes.io/instance-type": group.server_type,
            "topology.kubernetes.io/region": group.location,
            "kubernetes.io/arch": cloud.architecture(group),
            "csi.hetzner.cloud/location": group.location,
            "instance.hetzner.cloud/provided-by": "cloud",
            GROUP_LABEL: group.name,
            **(group.config.get("labels") or {}),
        }
        allocatable = {"cpu": kind["cores"], "memory": f"{kind['memory']}Gi", "pods": 110}
        room = Room("", labels, group.config.get("taints") or [], allocatable, [_KUBE_PROXY])
    room.name = f"template-of-{group.name}"
    room.labels = {**room.labels, HOSTNAME: room.name}
    room.pods += [pod for pod in (one["spec"]["template"] for one in daemon_sets) if room.suits(pod)]
    return room
