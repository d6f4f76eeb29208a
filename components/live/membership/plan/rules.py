"""What all plans share: whose a member is, what etcd can spare, and how a node is emptied."""

from collections.abc import Container

from ..actions import Action, Wait, known
from ..picture import Member, Node, Picture, Wanted


def own_nodes(picture: Picture, wanted: Wanted) -> list[Node]:
    return [node for node in known(picture.nodes).values() if node.stack == wanted.stack]


def is_own(member: Member, picture: Picture, wanted: Wanted) -> bool:
    """A member that never registered a Node can be told only by its name."""
    node = known(picture.nodes).get(member.name)
    return (
        node.stack == wanted.stack
        if node
        else member.name in wanted.nodes or member.name.startswith(f"{wanted.stack}-")
    )


def require_spare(picture: Picture, name: str) -> None:
    """Every other voter must be healthy before this node's etcd stops."""
    others = (member for member in known(picture.members) if not member.is_learner and member.name != name)
    if sick := [member.name or member.address for member in others if not member.is_healthy]:
        raise Wait(
            f"etcd on {', '.join(sick)} is not healthy, so nothing more was touched. Start that node, or take it out "
            "of the stack file."
        )


def _survivors(picture: Picture, wanted: Wanted, member: Member) -> list[Member]:
    """The other healthy voters. The last is the best to work through: its Node is Ready, and it stays."""
    nodes = known(picture.nodes)
    healthy = [
        other for other in known(picture.members) if other.is_healthy and not other.is_learner and other != member
    ]
    return sorted(healthy, key=lambda m: (m.name in nodes and nodes[m.name].is_ready, m.name in wanted.nodes, m.name))


def move_leader(picture: Picture, wanted: Wanted, member: Member) -> list[Action]:
    """Without this, every write waits for an election."""
    if member.is_leader and (survivors := _survivors(picture, wanted, member)):
        return [Action("move leader", member.name, (survivors[-1].name, member.address, survivors[-1].id))]
    return []


def remove_member(picture: Picture, wanted: Wanted, member: Member) -> list[Action]:
    """The only source of this action, so that each removal first proves that the survivors are a quorum."""
    voters = sum(not other.is_learner for other in known(picture.members) if other != member)
    survivors, name = _survivors(picture, wanted, member), member.name or member.address
    if 2 * len(survivors) <= voters:
        raise Wait(
            f"Without {name}, only {len(survivors)} of etcd's {voters} voters would be healthy, so it stays a member. "
            "Start the control planes that are off."
        )
    return [*move_leader(picture, wanted, member), Action("remove member", name, (survivors[-1].name, member.id))]


def cordon(node: Node) -> list[Action]:
    """A cordon that an admin set is left as it is."""
    return [] if node.is_cordoned else [Action("cordon", node.name)]


def empty(node: Node, done: Container[Action]) -> list[Action]:
    """Ingress goes last, so that it serves for as long as the node has pods."""
    actions = [*cordon(node), Action("drain", node.name)]
    actions += [Action("pause ingress", node.name)] * (node.ingress in ("true", "paused"))
    return [action for action in actions if action not in done]


def return_to_service(node: Node) -> list[Action]:
    paused = [Action("resume ingress", node.name)] * (node.ingress == "paused")
    return paused + [Action("uncordon", node.name)] * node.is_cordoned_by_keelyard
