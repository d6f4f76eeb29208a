"""Who is taken out of the cluster."""

from collections.abc import Container

from ....failure import Failure
from ..actions import Action, known
from ..picture import Member, Picture, Wanted, is_full
from . import rules, volumes


def _is_stale(member: Member, picture: Picture, wanted: Wanted) -> bool:
    if member.is_learner:  # a join that was cut short. etcd allows one learner, so it blocks the next
        return not member.name or rules.is_own(member, picture, wanted)
    node, in_file = known(picture.nodes).get(member.name), wanted.nodes.get(member.name)
    is_only_off = node and in_file and node.machine == in_file.machine
    return not member.is_healthy and not is_only_off and rules.is_own(member, picture, wanted)


def stale_members(picture: Picture, wanted: Wanted, done: Container[Action]) -> list[Action]:
    """Clears the way for upgrades and joins: what is left of machines that are gone, or dead and leaving."""
    members = known(picture.members)
    for member in members:
        if _is_stale(member, picture, wanted):
            return rules.remove_member(picture, wanted, member)
    actions = []
    for node in () if is_full(members) else rules.own_nodes(picture, wanted):
        if node.name in wanted.nodes and node.machine != wanted.nodes[node.name].machine:
            actions.append(Action("delete node", node.name))  # its machine was replaced, so it has no pods to drain
        elif node.is_control_plane and node.name not in {*wanted.nodes, *(member.name for member in members)}:
            actions.append(Action("drop role", node.name))  # kubeadm would wait for it during an upgrade
    return [action for action in actions if action not in done]


def removed_nodes(picture: Picture, wanted: Wanted, done: Container[Action]) -> list[Action]:
    """Takes out the nodes that have left the stack file, one at a time, while their machines still run."""
    own = [node for node in rules.own_nodes(picture, wanted) if Action("delete node", node.name) not in done]
    nodes = {node.name: node for node in own if node.name not in wanted.nodes}
    members = {
        m.name: m for m in known(picture.members) if m.name not in wanted.nodes and rules.is_own(m, picture, wanted)
    }
    if dead := [member for member in members.values() if not member.is_healthy]:
        return rules.remove_member(picture, wanted, dead[0])
    if not (names := sorted({*nodes, *members})):
        return []
    for name in names:
        if refusal := volumes.why_it_must_stay(picture, name, wanted.may_lose):
            raise Failure(f"{refusal}. No machine was deleted.")
    # All at first, so that no pod moves twice.
    if cordons := [action for node in nodes.values() for action in rules.cordon(node) if action not in done]:
        return cordons

    node, member, leaving_etcd = nodes.get(names[0]), members.get(names[0]), []
    if member:
        rules.require_spare(picture, member.name)
        leaving_etcd = rules.remove_member(picture, wanted, member)
    if node and (emptying := rules.empty(node, done)):
        return emptying
    # An API server that outlives its etcd keeps its clients waiting (kubernetes/kubeadm#2991).
    if member and (stop := Action("stop api server", member.name, (member.address,))) not in done:
        return [stop]
    return leaving_etcd or [Action("delete node", names[0])]


def belongs(picture: Picture, wanted: Wanted, name: str) -> bool:
    """Whether the cluster agrees with a machine that takes itself for a member. Only a clear no leads to a wipe."""
    nodes, node = known(picture.nodes), wanted.nodes[name]
    if name not in nodes or not node.is_control_plane:
        return name in nodes
    # The only control plane is etcd's only member. Just after init, its pod is not listed yet.
    if [other.name for other in nodes.values() if other.is_control_plane] == [name]:
        return True
    return any(member.address == node.address and not member.is_learner for member in known(picture.members))


def earlier_join(picture: Picture, wanted: Wanted, done: Container[Action], name: str) -> list[Action]:
    """Before a control plane is wiped to join again. A voter that is wiped first would count against quorum."""
    for member in known(picture.members):
        if member.address == wanted.nodes[name].address:
            return rules.remove_member(picture, wanted, member)
    return [action for action in [Action("delete node", name)] if name in known(picture.nodes) and action not in done]
