"""Keeps CoreDNS answering while a node is drained or lost.

kubeadm gives it two pods and no budget. Both start on the first node that is Ready, and stay there.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..applied import KUBECTL, Applied
from .actions import Action, applying, known, known_or, known_or_fail
from .api import Json
from .apply import Applier
from .observe import listed
from .picture import LiveNode, Unknown

_NAMESPACE = ("-n", "kube-system")
_LABELS = {"k8s-app": "kube-dns"}
_BUDGET = "keelyard-coredns"
_TOLERATED = "node-role.kubernetes.io/control-plane:NoSchedule"


class DnsPod(NamedTuple):
    name: str
    node: str
    is_ready: bool


def budget(*, guards: bool = True) -> Applied:
    """Without a selector, a budget covers no pod."""
    spec: Json = {"maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow"}
    if guards:
        spec["selector"] = {"matchLabels": _LABELS}
    metadata = {"name": _BUDGET, "namespace": "kube-system"}
    manifest = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec}
    return Applied(manifest, KUBECTL, must_only_exist=True)


def is_rival(other: Json) -> bool:
    """Tells whether someone else's budget covers CoreDNS. The API evicts no pod that has two."""
    selector = other["spec"].get("selector")
    if selector is None or other["metadata"]["name"] == _BUDGET:
        return False

    def holds(rule: Json) -> bool:
        has = _LABELS.get(rule["key"]) in rule["values"] if "values" in rule else rule["key"] in _LABELS
        return has == (rule["operator"] in ("In", "Exists"))

    has_labels = selector.get("matchLabels", {}).items() <= _LABELS.items()
    return has_labels and all(map(holds, selector.get("matchExpressions", ())))


def _pod(item: Json) -> DnsPod | None:
    if "deletionTimestamp" in item["metadata"] or item["status"]["phase"] not in ("Pending", "Running"):
        return None
    is_ready = any(one["type"] == "Ready" and one["status"] == "True" for one in item["status"].get("conditions", ()))
    return DnsPod(item["metadata"]["name"], item["spec"].get("nodeName", ""), is_ready)


def _takes_dns(node: LiveNode) -> bool:
    bars = (taint for taint in node.taints if taint != _TOLERATED and not taint.endswith(":PreferNoSchedule"))
    return node.is_ready and not node.is_cordoned and not any(bars)


def pod_to_move(pods: Sequence[DnsPod], nodes: Mapping[str, LiveNode]) -> DnsPod | None:
    """Picks a pod if all share a node, and another could take one. kubeadm's anti-affinity then puts it there."""
    places = {pod.node for pod in pods}
    if len(pods) < 2 or len(places) > 1 or "" in places:
        return None
    if not any(_takes_dns(node) for node in nodes.values() if node.name not in places):
        return None
    return min(pods, key=lambda pod: (pod.is_ready, pod.name))


async def _pods(cluster: Applier) -> list[DnsPod] | Unknown:
    return await listed(cluster.api, _pod, "pods", *_NAMESPACE, "-l", "k8s-app=kube-dns")


async def _move(cluster: Applier, pod: DnsPod | None) -> None:
    if pod:
        await cluster.do(Action("delete", details=("pod", *_NAMESPACE, pod.name, "--wait=false", "--ignore-not-found")))


async def spread(cluster: Applier, nodes: Mapping[str, LiveNode]) -> None:
    """Moves a pod early. What it can't see is left to `protect`."""
    await _move(cluster, pod_to_move(known_or(await _pods(cluster), []), nodes))


async def protect(cluster: Applier) -> None:
    cluster.say("spreading CoreDNS's pods")
    nodes = await cluster.ask(lambda picture: known(picture.nodes))
    rivals = known_or_fail(await listed(cluster.api, is_rival, "poddisruptionbudgets", *_NAMESPACE))
    pods = known_or_fail(await _pods(cluster))
    # On a lone node, a budget would block an admin's drain for ever.
    await cluster.do(applying([budget(guards=len(nodes) > 1 and not rivals).manifest]))
    await _move(cluster, pod_to_move(pods, nodes))
