"""How long an autoscaled server takes from its order to a Ready Node, alone and with others."""

import json
from collections.abc import Iterator

from tools.sandbox.hetzner.project import Project
from tools.sandbox.workspace import Workspace

from .lab import on_hetzner, sandbox, timed, until, up

_ARRIVALS = (1, 3)  # the servers that are ordered at once


def _load(replicas: int) -> str:
    """Each pod takes more than half of a server."""
    container = {"name": "a", "image": "busybox:1.37", "command": ["sleep", "9999"]}
    spec = {
        "nodeSelector": {"keelyard/pool": "burst"},
        "containers": [{**container, "resources": {"requests": {"cpu": "1100m"}}}],
    }
    labels = {"app": "load"}
    template = {"metadata": {"labels": labels}, "spec": spec}
    deployment = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    return json.dumps({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "load"}, "spec": deployment})


def _grow(workspace: Workspace, before: int, wanted: int) -> float:
    def ordered() -> int:
        return sum("-burst-" in server["name"] for server in Project(workspace.home.read("hetzner")).all("Server"))

    def ready() -> int:
        return workspace.run("kubectl", "get", "nodes", "-l", "keelyard/pool=burst").count(" Ready ")

    workspace.run("kubectl", "apply", "-f", "-", stdin=_load(wanted))
    until(lambda: ordered() > before)
    return timed(lambda: until(lambda: ready() == wanted))


def measure() -> dict[str, float]:
    settings, figures, size = on_hetzner(1, 1), {}, 0
    settings["pools"]["burst"] = {"autoscale": {"max": sum(_ARRIVALS)}}
    with sandbox() as workspace:
        up(workspace, settings)
        for count in _ARRIVALS:
            figures[f"{count} at once"] = round(_grow(workspace, size, size + count), 1)
            size += count
        settings["pools"]["burst"]["kubelet"] = {"maxPods": 55}
        figures[f"replace all {size}"] = round(up(workspace, settings), 1)
    return figures


def lines(figures: dict[str, float]) -> Iterator[str]:
    return (f"{job}: {seconds} s" for job, seconds in figures.items())
