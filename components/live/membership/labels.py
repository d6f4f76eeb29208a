"""Gives the Nodes their labels. The API takes away those that the same field manager no longer lists."""

from collections.abc import Mapping, Sequence

from ..applied import Applied
from .actions import Action, Wait, applying, known
from .apply import Applier
from .picture import Picture, Wanted

_MANAGER = "keelyard-labels"


def objects(by_node: Mapping[str, Mapping[str, str]]) -> list[Applied]:
    return [
        Applied({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}}, _MANAGER)
        for name, labels in by_node.items()
    ]


async def apply(cluster: Applier, nodes: Sequence[Applied]) -> None:
    action = applying((node.manifest for node in nodes), _MANAGER)

    def next_actions(picture: Picture, wanted: Wanted, done: set[Action]) -> list[Action]:
        if missing := [name for name in wanted.nodes if name not in known(picture.nodes)]:  # it would make them
            raise Wait(
                f"The cluster has no Node for {', '.join(missing)}. Start its machine, and run pulumi up again. If it "
                "runs, it joins again once it is given a new number."
            )
        return [] if action in done or not nodes else [action]

    cluster.say("labelling the nodes")
    await cluster.converge(next_actions)
