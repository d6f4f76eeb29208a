"""Tells which nodes of other stacks have not followed a rotation."""

from collections.abc import Iterable

from ..keys import Key, Progress
from .picture import LiveNode


def followers_behind(nodes: Iterable[LiveNode], stack: str, key: Key, progress: Progress) -> list[LiveNode]:
    """Returns the nodes that are not the stack's own, that the key concerns, and that have not come that far."""

    def is_concerned(node: LiveNode) -> bool:
        if key is Key.SSH:  # their stack logs in to the control planes with it
            return bool(node.stack)
        return key is Key.CA or node.is_control_plane

    return [node for node in nodes if node.stack != stack and is_concerned(node) and node.progress(key) < progress]
