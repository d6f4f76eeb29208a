"""Decides who may join, and what a Node lacks. Nothing here has a side effect."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from . import marks
from .https import Json

_INGRESS, _POOL = "keelyard/ingress", "keelyard/pool"
_ABOUT_TO_GO = "ToBeDeletedByClusterAutoscaler"


class Admitted(NamedTuple):
    server: Json
    group: Json
    address: str


def admitted(servers: Iterable[Json], settings: Json) -> dict[str, Admitted]:
    """Returns, by name, the servers that Hetzner lists in this cluster's groups and in its network.

    A group has room for its `max`, and one that replaces another. The oldest come first.
    """
    found: dict[str, Admitted] = {}
    for name, group in settings["groups"].items():
        own = []
        for server in sorted(servers, key=lambda server: int(server["id"])):
            is_in_group = server["labels"].get(marks.GROUP) == name
            cards = [card for card in server["private_net"] if card["network"] == settings["network"]]
            if is_in_group and cards and re.fullmatch(rf"{name}-[0-9a-f]{{1,16}}", server["name"]):
                own.append(Admitted(server, group, cards[0]["ip"]))
        found |= {one.server["name"]: one for one in own[: group["max"] + 1]}
    return found


def server_labels(one: Admitted, trusted: str) -> Json:
    """A server that joins again has the packages of its first time, so it keeps that digest of its settings."""
    own = {**one.group["serverLabels"], marks.AUTHORITIES: marks.of_authorities(trusted)}
    return {marks.SETTINGS: one.group["settings"], **one.server["labels"], **own}


def server_of(node: Json) -> int | None:
    """Returns the id of an autoscaled Node's server."""
    found = re.fullmatch(r"hcloud://([0-9]+)", node["spec"].get("providerID", ""))
    return int(found[1]) if found and marks.AUTOSCALED in node["metadata"].get("labels", {}) else None


def missing_labels(node: Json, servers: Mapping[str, Admitted]) -> dict[str, str]:
    labels, spec = node["metadata"].get("labels", {}), node["spec"]
    if marks.AUTOSCALED not in labels:
        return {} if marks.LASTING in labels else {marks.LASTING: "true"}
    if _POOL not in labels and (one := servers.get(node["metadata"]["name"])):  # a kubelet may not set them all
        return dict(one.group["nodeLabels"])
    # Its ingress pod then fails the balancer's check before the server goes.
    is_going = any(taint["key"] == _ABOUT_TO_GO for taint in spec.get("taints", ()))
    if is_going and labels.get(_INGRESS) == "true":
        return {_INGRESS: "paused"}
    if not is_going and not spec.get("unschedulable") and labels.get(_INGRESS) == "paused":
        return {_INGRESS: "true"}
    return {}
