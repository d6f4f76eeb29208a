"""Takes one node out: a taint, a wait, evictions, and then its server. The Node stays."""

from contextlib import suppress
from dataclasses import dataclass

from . import Record
from .clients import Client, Failed
from .cloud import Cloud
from .decisions import stays_with_its_node
from .nodes import TO_BE_DELETED

_DRAIN_SECONDS = 120


def mark(kubernetes: Client, name: str, since: float | None, *, cordons: bool) -> None:
    """Without a time, it takes the mark off. It may update a Node, but not patch one."""
    node = kubernetes.call("GET", f"/api/v1/nodes/{name}")
    taints = [taint for taint in node["spec"].get("taints", ()) if taint["key"] != TO_BE_DELETED]
    if since is not None:
        taints.append({"key": TO_BE_DELETED, "value": str(int(since)), "effect": "NoSchedule"})
    node["spec"]["taints"] = taints
    if cordons:
        node["spec"]["unschedulable"] = since is not None
    kubernetes.call("PUT", f"/api/v1/nodes/{name}", node)


@dataclass(frozen=True)
class Removal:
    node: str
    server: Record
    drains_at: float

    def advance(self, kubernetes: Client, cloud: Cloud, pods: list[Record], now: float) -> bool:
        """Returns whether the server is gone."""
        if now < self.drains_at:
            return False
        left = [pod for pod in pods if pod["spec"].get("nodeName") == self.node and not stays_with_its_node(pod)]
        if not left:
            cloud.delete(self.server)
            return True
        if now > self.drains_at + _DRAIN_SECONDS:
            raise Failed(f"{len(left)} pods did not leave")
        for pod in left:
            name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
            with suppress(Failed):  # the next scan asks again
                kubernetes.call("POST", f"/api/v1/namespaces/{namespace}/pods/{name}/eviction", eviction)
        return False
