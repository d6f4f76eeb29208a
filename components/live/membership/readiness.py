"""Plans what a run waits for before it takes any node away, and before it ends."""

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import replace

from ..applied import Applied
from .actions import Action, Verb, Wait, known
from .picture import TOPOLOGY, LiveNode, Picture, Wanted, Workload
from .plan import own_nodes, return_to_service

_TOPOLOGY_STEPS: tuple[tuple[Verb, str], ...] = (("label", TOPOLOGY), ("annotate", "keelyard/"))


def _has_arrived(node: LiveNode) -> bool:
    is_starting = any("uninitialized" in taint or "not-ready" in taint for taint in node.taints)
    return node.has_been_ready or (node.is_ready and not is_starting)


def _taints(nodes: Iterable[LiveNode], wanted: Wanted) -> list[Action]:
    """Removes the old taints. Once Kubernetes has written a node's taints, a patch can't take the last one away."""
    actions, due = list[Action](), dict[str, list[str]]()
    for node in nodes:
        taints = wanted.nodes[node.name].taints
        old = [taint for taint in node.applied_taints if taint in node.taints and taint not in taints]
        actions += [Action("untaint", node.name, (taint,)) for taint in old]
        if node.applied_taints != taints:
            due.setdefault(f"keelyard/taints={' '.join(taints)}", []).append(node.name)
    return actions + [Action("annotate", " ".join(names), (note,)) for note, names in due.items()]


def _topology(nodes: Iterable[LiveNode], wanted: Wanted) -> list[Action]:
    """Sets the region and zone. A label that someone else has set stays, as volumes may be bound to its value."""
    due: dict[tuple[str, str], list[str]] = {}
    for node in nodes:
        has = {key: (value, applied) for key, value, applied in node.topology}
        for key, value in wanted.nodes[node.name].topology:
            found, applied = has.get(key, ("", ""))
            if found != value and found in ("", applied):
                due.setdefault((key, value), []).append(node.name)
    return [
        Action(verb, " ".join(names), (f"{prefix}{key}={value}",))
        for (key, value), names in due.items()
        for verb, prefix in _TOPOLOGY_STEPS
    ]


def topology_labels(places: Mapping[str, Mapping[str, str]]) -> list[Applied]:
    """Describes what `_topology` leaves, from each node's region and zone."""
    found = []
    for name, place in places.items():
        if labels := {TOPOLOGY + key: value for key, value in place.items()}:
            manifest = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}}
            found.append(Applied(manifest, "keelyard-topology", other_values=dict.fromkeys(labels, ".+")))
    return found


def _require_all(picture: Picture, wanted: Wanted, holds: Callable[[LiveNode], bool]) -> list[LiveNode]:
    nodes = {node.name: node for node in own_nodes(picture, wanted) if node.name in wanted.nodes}
    if late := [name for name in wanted.nodes if name not in nodes or not holds(nodes[name])]:
        raise Wait(
            f"Not Ready: {', '.join(late)}. See kubectl describe node {late[0]}, then run pulumi up again. A node that "
            "the cluster doesn't list joins again if it is given a new number.",
            *late,
        )
    return list(nodes.values())


def ready_nodes(picture: Picture, wanted: Wanted, done: Container[Action]) -> list[Action]:
    """Waits until each node is Ready, or has been once. So a dead one blocks nothing."""
    nodes = (node for node in own_nodes(picture, wanted) if node.name in wanted.nodes)
    # An edit that was undone may have left some drained.
    if returning := [action for node in nodes for action in return_to_service(node) if action not in done]:
        return returning
    _require_all(picture, wanted, lambda node: node.has_been_ready or node.is_ready)
    return []


def new_nodes(picture: Picture, wanted: Wanted, done: Container[Action]) -> list[Action]:
    """Marks the nodes once Kubernetes has lifted its own taints, which it does up to 5 s after they are Ready."""
    if returning := ready_nodes(picture, wanted, done):
        return returning
    nodes = _require_all(picture, wanted, _has_arrived)
    actions = _taints(nodes, wanted) + _topology(nodes, wanted)
    if arrived := [node.name for node in nodes if not node.has_been_ready]:
        actions.append(Action("annotate", " ".join(arrived), ("keelyard/settled=true",)))
    return [action for action in actions if action not in done]


def runs(workload: Workload, down: int) -> bool:
    """Tells whether it runs in its current form, wherever it can while that many nodes are down."""
    is_current = bool(down) or workload.updated >= workload.wanted  # a rollout stalls at a dead node
    enough = workload.ready + down >= workload.wanted if workload.is_daemon_set else workload.ready > 0
    return workload.is_observed and is_current and enough


def _require_running(picture: Picture, wanted: Wanted, workloads: Iterable[Workload]) -> None:
    """Waits for workloads. A pod that was broken before the run is left to `verify`: the edit may remove its node."""
    nodes = known(picture.nodes)
    down = sum(not node.is_ready for node in nodes.values())
    new = wanted.nodes.keys() - wanted.settled
    old = {name for name, node in nodes.items() if node.is_ready and name not in new}
    began = picture.by_its_clock(wanted.began)

    def runs_as_before(workload: Workload) -> bool:
        excused = {node for node, since in workload.unready if node in old and since < began}
        return runs(replace(workload, ready=workload.ready + len(excused)), down)

    if late := [workload.name for workload in workloads if not runs_as_before(workload)]:
        remedy = "See kubectl describe pod for these, then run pulumi up again."
        raise Wait(f"Not running everywhere: {', '.join(late)}. {remedy}", *late)


def require_daemon_sets(picture: Picture, wanted: Wanted) -> None:
    """Waits for the DaemonSets. A new node needs their pods before an old node's pods move to it."""
    _require_running(picture, wanted, (workload for workload in known(picture.addons) if workload.is_daemon_set))


def core_addons(picture: Picture, wanted: Wanted, done: Container[Action]) -> list[Action]:
    """Upgrades CoreDNS and kube-proxy, but only once every control plane has the new version."""
    versions = {node.version for node in known(picture.nodes).values() if node.is_control_plane}
    is_behind = any(not proxy.image.endswith(f":v{wanted.version}") for proxy in known(picture.kube_proxy))
    if versions == {wanted.version} and is_behind and (upgrade := Action("upgrade core addons")) not in done:
        return [upgrade]
    _require_running(picture, wanted, known(picture.kube_proxy))
    return []
