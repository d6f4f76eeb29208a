"""Which volumes would lose their data, and whether the stack file has given them up."""

from collections.abc import Container

from ..actions import Action, known
from ..picture import Picture, Volume, data_id

_MOST_NAMED = 10


def held_by(picture: Picture, node: str) -> list[Volume]:
    """Returns the node's local volumes. One that nothing claims still holds its data."""
    return [volume for volume in known(picture.volumes) if node in volume.nodes]


def titles(volumes: list[Volume]) -> str:
    named = ", ".join(volume.title for volume in volumes[:_MOST_NAMED])
    return named if len(volumes) <= _MOST_NAMED else f"{named} and {len(volumes) - _MOST_NAMED} more"


def why_it_must_stay(picture: Picture, node: str, may_lose: Container[str], last_machine: str = "") -> str:
    """Returns the refusal to delete the node, or nothing if that loses only what may be lost.

    `last_machine` is the label that its Node had, for when that Node has been deleted.
    """
    seen = known(picture.nodes).get(node)
    machines = [seen.machine] if seen else [last_machine, ""]

    def is_given_up(thing: str) -> bool:
        return any(data_id(thing, machine) in may_lose for machine in machines)

    kept = [volume for volume in held_by(picture, node) if not is_given_up(volume.uid)]
    if not kept or is_given_up(node):
        return ""
    return (
        f"{node} holds the local volumes {titles(kept)}. Move their data and free them (docs/addons.md#volumes). "
        f"Or, to lose the data, add {node} or those names to maintenance.allowDataLoss"
    )


def retain(picture: Picture, classes: Container[str]) -> list[Action]:
    """Marks the claimed volumes of these classes to be kept. One that nothing claims is being freed on purpose."""
    return [
        Action("retain volume", details=(volume.name,))
        for volume in known(picture.volumes)
        if volume.storage_class in classes and volume.phase == "Bound" and not volume.is_retained
    ]
