"""What must hold, and what is moved away, before an upgrade, a reboot or a restore."""

from collections.abc import Container
from typing import NamedTuple

from ....failure import Failure
from ..actions import Action, known
from ..picture import Picture, Unknown, Wanted, numbers
from . import rules


def make_way(picture: Picture, wanted: Wanted, done: Container[Action], name: str, *, drain: bool) -> list[Action]:
    """Before the node's etcd stops, if it has one, and with `drain` before its pods do."""
    nodes, has_etcd = known(picture.nodes), wanted.nodes[name].is_control_plane
    if has_etcd:
        rules.require_spare(picture, name)
    # The only node of a cluster has nowhere to send its pods.
    if drain and name in nodes and len(nodes) > 1 and (emptying := rules.empty(nodes[name], done)):
        return emptying
    own = (member for member in (known(picture.members) if has_etcd else ()) if member.name == name)
    return [move for member in own for move in rules.move_leader(picture, wanted, member) if move not in done]


class Turn(NamedTuple):
    """A node's place in an upgrade."""

    is_first: bool = False  # it takes the snapshot, and runs `kubeadm upgrade apply`
    is_last: bool = False  # CoreDNS and kube-proxy follow it
    has_node: bool = False


def turn_of(picture: Picture, wanted: Wanted, name: str, *, owns_cluster: bool) -> Turn:
    nodes = known(picture.nodes)
    is_new = {node.name: node.version == wanted.version for node in nodes.values() if node.is_control_plane}
    is_first = owns_cluster and wanted.nodes[name].is_control_plane and not any(is_new.values())
    return Turn(is_first, all(is_new[other] for other in is_new.keys() - {name}), name in nodes)


def check_upgrade(picture: Picture, wanted: Wanted) -> None:
    _check_skew(picture, wanted)
    _check_etcd_floor(picture, wanted)


def _check_skew(picture: Picture, wanted: Wanted) -> None:
    for node in known(picture.nodes).values():
        allowed = 1 if node.is_control_plane else 3
        is_theirs = node.stack != wanted.stack and node.version.startswith("1.")
        if is_theirs and numbers(wanted.version)[1] - numbers(node.version)[1] > allowed:
            raise Failure(
                f"{node.name}, which another stack brought, runs v{node.version}. That is too far behind "
                f"{wanted.version}, so nothing was upgraded. Put kubernetes.version back, and upgrade that stack first."
            )


def _check_etcd_floor(picture: Picture, wanted: Wanted) -> None:
    """`bridge-etcd` raises the members in the file. That leaves those of other stacks, and those that are leaving."""
    minor = wanted.version.rpartition(".")[0] + "."
    has_begun = any(node.is_control_plane and node.version.startswith(minor) for node in known(picture.nodes).values())
    for member in known(picture.members) if wanted.etcd_floor and not has_begun else ():
        name = member.name
        if name not in wanted.nodes and member.is_healthy and is_below_floor(member.version, wanted.etcd_floor):
            raise Failure(
                f"etcd on {name} is {member.version}, and every member must have {wanted.etcd_floor} or newer before "
                f"Kubernetes {wanted.version}. {name} is not in this stack file, so it can't be raised, and nothing "
                "was upgraded. Undo the edit, and run pulumi up with maintenance.bridgeEtcd: true in the stack that "
                f"has {name}. Then make the edit again (docs/upgrading.md#etcds-versions)."
            )


def is_below_floor(version: str | Unknown, floor: str) -> bool:
    return numbers(known(version)) < numbers(floor)


def check_restore(picture: Picture, wanted: Wanted) -> None:
    """Control planes that are not in the file are not halted. With a majority of etcd, they would go on serving.

    A restore is for a cluster that doesn't answer, so that is no bar. restore.sh checks again that none does.
    """
    if isinstance(picture.members, Unknown):
        return
    voters, halted = [m for m in picture.members if not m.is_learner], {node.address for node in wanted.nodes.values()}
    outside = [member.name for member in voters if member.is_healthy and member.address not in halted]
    if 2 * len(outside) > len(voters):
        raise Failure(
            f"The old cluster would live on beside the restored one, on {', '.join(outside)}, which this stack file "
            "doesn't have. Switch those off, or put them in the file. No control plane was stopped."
        )
