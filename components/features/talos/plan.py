"""What a preview says of Talos nodes, and which edits of them it refuses."""

from collections.abc import Iterator
from typing import NamedTuple

from ...config import Node, Problem
from ...config.talos import Talos
from ...history import settings
from ...history.describe import about, names
from ...history.edit import Edit
from ...live.keys import SETTINGS, Key
from . import mistakes

STEP = "talos-node"


class TalosNode(NamedTuple):
    """A node of the file, as the target of a step."""

    node: Node
    talos: Talos

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def id(self) -> str:
        return self.address

    @property
    def address(self) -> str:
        return str(self.node.address)

    @property
    def first_address(self) -> str:
        """Where it answers in maintenance mode."""
        assert self.node.host
        return self.node.host.address


def nodes_of(edit: Edit) -> list[TalosNode]:
    return [TalosNode(node, node.pool.talos) for node in edit.nodes if node.pool.talos and node.host]


def leaving(edit: Edit) -> list[str]:
    return [name for name, record in edit.leaving.items() if record.talos]


def is_new(edit: Edit, name: str) -> bool:
    """Tells whether the run may erase the machine's disk. That ends once it has joined."""
    return name not in edit.last.settled_nodes and f"{name}-{STEP}" not in edit.last.resources


def _changed(edit: Edit, node: Node) -> Iterator[Problem]:
    old, talos, path = edit.last.nodes[node.name].talos, node.pool.talos, f"pools.{node.pool_name}.talos"
    if bool(old) != bool(talos):
        yield Problem(path, f"can't come or go for {node.name}, which exists. Undo that, or {node.how_to_reset}")
    if not old or not talos or is_new(edit, node.name):
        return
    if old["installDisk"] != talos.install_disk:
        found = f"{node.name} is installed on {old['installDisk']}, and Talos stays on its disk"
        yield Problem(f"{path}.installDisk", f"{found}. Put it back")
    had = edit.last.settled_nodes.get(node.name, edit.last.nodes[node.name]).talos["version"]
    if abs(talos.minor - int(had.split(".")[1])) > 1:
        yield Problem(f"{path}.version", f"{talos.version} skips a minor after {had}. Go one minor at a time")


def no_rotation(nodes: list[str]) -> str:
    found = f"can't replace the CAs while the cluster has Talos nodes: {names(nodes)}"
    return f"{found}. Take them out of their stack file in one run, rotate, and put them back"


def rotates_authority(edit: Edit) -> bool:
    """Also holds while a rotation is paused."""
    return edit.rotations[Key.CA].is_unfinished


def refusals(edit: Edit) -> Iterator[Problem]:
    yield from mistakes.of_file(edit.config, edit.nodes)
    for node in (node for node in edit.nodes if node.name in edit.last.nodes):
        yield from _changed(edit, node)
    if not (own := [*(node.name for node in nodes_of(edit)), *leaving(edit)]):
        return
    if edit.config.maintenance.powered_off:
        found = f"can't stop the Talos nodes {names(own)}, nor start them again"
        yield Problem("maintenance.poweredOff", f"{found}. Remove it, or take them out of the file first")
    if rotates_authority(edit):
        yield Problem(SETTINGS[Key.CA], no_rotation(own))


def _is_upgraded(edit: Edit, one: TalosNode) -> bool:
    records = (edit.last.settled_nodes.get(one.name), edit.last.nodes.get(one.name))
    had = {Talos.model_validate(record.talos).image for record in records if record}
    return had != {one.talos.image}


def _why_rebooted(edit: Edit) -> str:
    changed = settings.changed_paths(edit.config, edit.settings_before) if edit.last.settings else []
    if "maintenance.reboot" in changed and edit.config.maintenance.reboot:
        return "each drained in turn"
    if any(path.startswith("kubernetes.registries.") and not path.endswith(".caCertificate") for path in changed):
        return "each drained in turn, as Talos reads a registry's login only when it boots"
    return "if the snapshot lacks its Node" if edit.is_restoring else ""


def sentences(edit: Edit) -> Iterator[str]:
    nodes = nodes_of(edit)
    for one in (one for one in nodes if is_new(edit, one.name)):
        where = f"the disk {one.talos.install_disk} of the machine at {one.first_address}"
        yield about("Erase", [one.name], f", {where}, to install Talos {one.talos.version}. All on it is lost.")
    if gone := leaving(edit):
        yield about("Reset", gone, ", to Talos' maintenance mode. Its config and all of /var are erased.")
    if not (members := [one for one in nodes if not is_new(edit, one.name)]):
        return
    for one in (one for one in members if _is_upgraded(edit, one)):
        yield about("Upgrade", [one.name], f", to Talos {one.talos.version}. It is drained, and reboots.")
    if why := _why_rebooted(edit):
        yield about("Reboot", [one.name for one in members], f", {why}.")


def warnings(edit: Edit) -> Iterator[str]:
    settled, staying = edit.last.settled, [one.name for one in nodes_of(edit) if one.name in edit.staying]
    if staying and settled and settled.network_policy and not edit.config.kubernetes.network_policy:
        found = f"the old policies stay in force on {names(staying)}, as Talos has no SSH to clear them"
        yield f"kubernetes.networkPolicy: {found}. Afterwards, set a new `maintenance.reboot`."
