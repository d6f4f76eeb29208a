"""Numbers a machine's resizes. What differs is seen at the cloud, so only this tells of one that was cut short."""

from pulumi import Resource, ResourceOptions, Stash

from ..machine import Hardware
from .last import LastState


def resize_mark(machine: str, hardware: Hardware | None, state: LastState, parent: Resource) -> str:
    """The mark of the step `MACHINE-resize`. It is empty for a machine that never needed that step."""
    mark: str = state.mark(f"{machine}-resizes") or ""
    if hardware and hardware.changes:
        mark = str(int(state.mark(f"{machine}-resize") or 0) + 1)
    if mark:
        Stash(f"{machine}-resizes", input=mark, opts=ResourceOptions(parent=parent))
    return mark
