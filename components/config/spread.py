"""Where nodes go, so that the loss of one place takes few of them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from .nodes import Node


def emptiest(nodes: Sequence[Node], choices: Mapping[str, Sequence[str]], made: Mapping[str, str]) -> dict[str, str]:
    """Each node's place. `choices` is by pool. All control planes count together, as they are one etcd."""
    places = {node.name: made[node.name] for node in nodes if node.name in made}
    # Those that have one choice go first, so that the others can make way.
    for node in sorted(nodes, key=lambda node: len(choices[node.pool_name])):
        peers = (n for n in nodes if (n.is_control_plane if node.is_control_plane else n.pool_name == node.pool_name))
        counts = Counter(places.get(peer.name) for peer in peers)
        places.setdefault(node.name, min(choices[node.pool_name], key=counts.__getitem__))
    return places


def majority(nodes: Sequence[Node], places: Mapping[str, str], remedy: str) -> Iterator[str]:
    """`nodes` has those of other sites too. A lone control plane goes without saying."""
    members = [node.name for node in nodes if node.is_control_plane]
    for place, count in Counter(places[name] for name in members if name in places).items():
        if len(members) > 1 and 2 * count > len(members):
            yield f"{place} holds {count} of etcd's {len(members)} members, so the cluster stops if it fails. {remedy}."
