"""Plans how nodes stop and leave. A plan is a pure function from a picture and the stack file to what to do next.

Each returns only the actions that are safe on this one picture. It is then asked again, on a new picture and with what
is `done`, until it returns none. It raises `Wait` to be asked later, and `Failure` to stop the run.
"""

from collections.abc import Container
from typing import NamedTuple

from ...failure import Failure
from . import volumes
from .actions import Action, Wait, known
from .picture import LiveNode, Member, Picture, Unknown, Wanted, is_full, numbers


def _is_known(name: str, wanted: Wanted) -> bool:
    """A Node may have the stack's label and still be unknown to its state, which is then older than the cluster."""
    return name in wanted.nodes or name in wanted.departed


def own_nodes(picture: Picture, wanted: Wanted) -> list[LiveNode]:
    nodes = known(picture.nodes).values()
    return [node for node in nodes if node.stack == wanted.stack and _is_known(node.name, wanted)]


def is_own(member: Member, picture: Picture, wanted: Wanted) -> bool:
    """Tells whether a member is this stack's. One that never registered a Node can be told only by its name."""
    node = known(picture.nodes).get(member.name)
    return _is_known(member.name, wanted) and (not node or node.stack == wanted.stack)


def require_spare(picture: Picture, name: str) -> None:
    """Waits until every other voter is healthy, before this node's etcd stops."""
    others = (member for member in known(picture.members) if not member.is_learner and member.name != name)
    if sick := [member.name or member.address for member in others if not member.is_healthy]:
        raise Wait(
            f"etcd on {', '.join(sick)} is not healthy, so nothing more was touched. Start that node, or take it out "
            "of the stack file."
        )


def _survivors(picture: Picture, wanted: Wanted, member: Member) -> list[Member]:
    """Returns the other healthy voters. The best to work through comes first: its Node is Ready, and it stays."""
    nodes = known(picture.nodes)

    def fitness(other: Member) -> tuple[bool, bool, str]:
        return other.name in nodes and nodes[other.name].is_ready, other.name in wanted.nodes, other.name

    voters = [other for other in known(picture.members) if not other.is_learner and other != member]
    return sorted((other for other in voters if other.is_healthy), key=fitness, reverse=True)


def move_leader(picture: Picture, wanted: Wanted, member: Member) -> list[Action]:
    """Moves the lead away from a member. Without this, every write waits for an election."""
    if member.is_leader and (survivors := _survivors(picture, wanted, member)):
        return [Action("move leader", member.name, (survivors[0].name, member.address, survivors[0].id))]
    return []


def remove_member(picture: Picture, wanted: Wanted, member: Member) -> list[Action]:
    """Removes a member once it has proved that the survivors are a quorum. Nothing else asks for this action."""
    voters = sum(not other.is_learner for other in known(picture.members) if other != member)
    survivors, name = _survivors(picture, wanted, member), member.name or member.address
    if 2 * len(survivors) <= voters:
        raise Wait(
            f"Without {name}, only {len(survivors)} of etcd's {voters} voters would be healthy, so it stays a member. "
            "Start the control planes that are off."
        )
    return [*move_leader(picture, wanted, member), Action("remove member", name, (survivors[0].name, member.id))]


def cordon(node: LiveNode) -> list[Action]:
    """Cordons the node. A cordon that an admin set is left as it is."""
    return [] if node.is_cordoned else [Action("cordon", node.name)]


def empty(node: LiveNode, done: Container[Action]) -> list[Action]:
    """Empties the node. Ingress goes last, so that it serves for as long as the node has pods."""
    actions = [*cordon(node), Action("drain", node.name)]
    if node.ingress in ("true", "paused"):
        actions.append(Action("pause ingress", node.name))
    return [action for action in actions if action not in done]


def return_to_service(node: LiveNode) -> list[Action]:
    resume = [Action("resume ingress", node.name)] if node.ingress == "paused" else []
    return [*resume, Action("uncordon", node.name)] if node.is_cordoned_by_keelyard else resume


def _is_stale(member: Member, picture: Picture, wanted: Wanted) -> bool:
    if member.is_learner:  # a join that was cut short. etcd allows one learner, so it blocks the next
        return not member.name or is_own(member, picture, wanted)
    node, in_file = known(picture.nodes).get(member.name), wanted.nodes.get(member.name)
    is_only_off = node and in_file and node.machine == in_file.machine
    return not member.is_healthy and not is_only_off and is_own(member, picture, wanted)


def stale_members(picture: Picture, wanted: Wanted, done: Container[Action]) -> list[Action]:
    """Clears the way for upgrades and joins: what is left of machines that are gone, or dead and leaving."""
    members = known(picture.members)
    for member in members:
        if _is_stale(member, picture, wanted):
            return remove_member(picture, wanted, member)
    if is_full(members):  # it takes no writes
        return []
    volumes.refuse_lost_data(picture, wanted)
    actions = []
    for node in own_nodes(picture, wanted):
        if node.name in wanted.nodes and node.machine != wanted.nodes[node.name].machine:
            actions.append(Action("delete node", node.name))  # its machine was replaced, so it has no pods to drain
        elif node.is_control_plane and node.name not in {*wanted.nodes, *(member.name for member in members)}:
            actions.append(Action("drop role", node.name))  # kubeadm would wait for it during an upgrade
    return [action for action in actions if action not in done]


def removed_nodes(picture: Picture, wanted: Wanted, done: Container[Action]) -> list[Action]:
    """Takes out the nodes that have left the stack file, one at a time, while their machines still run."""
    own = [node for node in own_nodes(picture, wanted) if Action("delete node", node.name) not in done]
    nodes = {node.name: node for node in own if node.name not in wanted.nodes}
    members = {m.name: m for m in known(picture.members) if m.name not in wanted.nodes and is_own(m, picture, wanted)}
    if dead := [member for member in members.values() if not member.is_healthy]:
        return remove_member(picture, wanted, dead[0])
    if not (names := sorted({*nodes, *members})):
        return []
    for name in names:
        if refusal := volumes.why_it_must_stay(picture, name, wanted.may_lose):
            raise Failure(f"{refusal}. No machine was deleted.")
    # All at first, so that no pod moves twice.
    if cordons := [action for node in nodes.values() for action in cordon(node) if action not in done]:
        return cordons

    node, member = nodes.get(names[0]), members.get(names[0])
    leaving_etcd = []
    if member:
        require_spare(picture, member.name)
        leaving_etcd = remove_member(picture, wanted, member)
    if node and (emptying := empty(node, done)):
        return emptying
    # An API server that outlives its etcd keeps its clients waiting (kubernetes/kubeadm#2991).
    if member and (stop := Action("stop api server", member.name, (member.address,))) not in done:
        return [stop]
    return leaving_etcd or [Action("delete node", names[0])]


def belongs(picture: Picture, wanted: Wanted, name: str) -> bool:
    """Tells whether the cluster agrees that a machine is a member. Only a clear no leads to a wipe."""
    nodes, node = known(picture.nodes), wanted.nodes[name]
    if name not in nodes or not node.is_control_plane:
        return name in nodes
    # The only control plane is etcd's only member. Just after init, its pod is not listed yet.
    if [other.name for other in nodes.values() if other.is_control_plane] == [name]:
        return True
    return any(member.address == node.address and not member.is_learner for member in known(picture.members))


def earlier_join(picture: Picture, wanted: Wanted, done: Container[Action], name: str) -> list[Action]:
    """Removes a control plane that is to join again. A voter that is wiped first would count against quorum."""
    for member in known(picture.members):
        if member.address == wanted.nodes[name].address:
            return remove_member(picture, wanted, member)
    deletion = Action("delete node", name)
    return [deletion] if name in known(picture.nodes) and deletion not in done else []


def make_way(picture: Picture, wanted: Wanted, done: Container[Action], name: str, *, drain: bool) -> list[Action]:
    """Prepares for the node's etcd to stop, if it has one, and with `drain` for its pods to stop."""
    nodes = known(picture.nodes)
    has_etcd = wanted.nodes[name].is_control_plane
    if has_etcd:
        require_spare(picture, name)
    # The only node of a cluster has nowhere to send its pods.
    if drain and name in nodes and len(nodes) > 1 and (emptying := empty(nodes[name], done)):
        return emptying
    own = [member for member in known(picture.members) if member.name == name] if has_etcd else []
    return [move for member in own for move in move_leader(picture, wanted, member) if move not in done]


class Turn(NamedTuple):
    """A node's place in an upgrade."""

    is_first: bool = False  # it takes the snapshot, and runs `kubeadm upgrade apply`
    is_last: bool = False  # CoreDNS and kube-proxy follow it
    has_node: bool = False
    has_room_for_a_job: bool = True  # kubeadm's preflight runs one, while this node is drained


def _takes_kubeadms_job(node: LiveNode) -> bool:
    """That Job tolerates only the control planes' taint (kubeadm: app/phases/upgrade/health.go)."""
    taints = node.taints - {"node-role.kubernetes.io/control-plane:NoSchedule"}
    return node.is_ready and not node.is_cordoned and all(taint.endswith(":PreferNoSchedule") for taint in taints)


def turn_of(picture: Picture, wanted: Wanted, name: str, *, owns_cluster: bool) -> Turn:
    nodes = known(picture.nodes)
    is_new = {node.name: node.version == wanted.version for node in nodes.values() if node.is_control_plane}
    is_first = owns_cluster and wanted.nodes[name].is_control_plane and not any(is_new.values())
    is_last = all(is_new[other] for other in is_new.keys() - {name})
    others = [node for node in nodes.values() if node.name != name] or nodes.values()  # a lone node is not drained
    return Turn(is_first, is_last, name in nodes, any(map(_takes_kubeadms_job, others)))


def check_upgrade(picture: Picture, wanted: Wanted) -> None:
    """Refuses an upgrade that would leave a node that is not in the file, or a member of etcd, too far behind."""
    for node in known(picture.nodes).values():
        allowed = 1 if node.is_control_plane else 3
        is_behind = node.version.startswith("1.") and numbers(wanted.version)[1] - numbers(node.version)[1] > allowed
        if is_behind and node.is_autoscaled:
            raise Failure(
                f"The autoscaled node {node.name} runs v{node.version}. That is too far behind {wanted.version}, so "
                "nothing was upgraded. Drain it, delete its server in Hetzner's console, and run pulumi up again."
            )
        if is_behind and node.stack != wanted.stack:
            raise Failure(
                f"{node.name}, which another stack brought, runs v{node.version}. That is too far behind "
                f"{wanted.version}, so nothing was upgraded. Put kubernetes.version back, and upgrade that stack first."
            )
    _check_etcd_floor(picture, wanted)


def _check_etcd_floor(picture: Picture, wanted: Wanted) -> None:
    """Checks the members that `bridge-etcd` can't raise: those of other stacks, and those that are leaving."""
    minor = wanted.version.rpartition(".")[0] + "."
    has_begun = any(node.is_control_plane and node.version.startswith(minor) for node in known(picture.nodes).values())
    if has_begun or not wanted.etcd_floor:
        return
    for member in known(picture.members):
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
    """Refuses a restore while control planes outside the file have a majority of etcd, as they would go on serving.

    A restore is for a cluster that doesn't answer, so that is no bar. restore.sh checks again that none does.
    """
    if isinstance(picture.members, Unknown):
        return
    voters = [member for member in picture.members if not member.is_learner]
    halted = {node.address for node in wanted.nodes.values()}
    outside = [member.name for member in voters if member.is_healthy and member.address not in halted]
    if 2 * len(outside) > len(voters):
        raise Failure(
            f"The old cluster would live on beside the restored one, on {', '.join(outside)}, which this stack file "
            "doesn't have. Switch those off, or put them in the file. No control plane was stopped."
        )
