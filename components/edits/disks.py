"""What an edit does to data disks, and what it may not do."""

from collections.abc import Iterator, Sequence

from ..config import Node, Problem, StackConfig
from .consent import PATH, Consent, disk_name
from .record import Record, disks_go_with_machine, keeps_disks


def _kept(node: Record) -> list[str]:
    """The disks that would be lost with the machine."""
    return [name for name, disk in node.get("disks", {}).items() if disk["kept"] and node["keepsDisks"]]


def _is_protected(config: StackConfig, node: Node, allowed: Consent) -> bool:
    kept = (disk for disk in node.pool.data_disks if not disk.delete_with_node)
    return keeps_disks(config, node) and not all(allowed.gives_up(node.name, disk.id) for disk in kept)


def given_up(config: StackConfig, nodes: Sequence[Node], allowed: Consent) -> list[str]:
    """Returns the nodes whose machines lose their protection, as every disk that it was for may be lost."""
    return [node.name for node in nodes if keeps_disks(config, node) and not _is_protected(config, node, allowed)]


def _lost_with_machine(name: str, old: Record, settled: Record, allowed: Consent) -> list[str]:
    """Pulumi deletes no machine that the state protects, so the consent must have had a run of its own."""
    if name in settled.get("givenUp", ()):
        return [disk for disk in _kept(old) if not allowed.gives_up(name, disk)]
    return _kept(old)


def _edited(config: StackConfig, node: Node, old: Record, allowed: Consent) -> Iterator[Problem]:
    """Refuses what the edit does to the disks of a node that stays."""
    path, wanted = f"{node.path}.dataDisks", {disk.id: disk for disk in node.pool.data_disks}
    for name, disk in old.get("disks", {}).items():
        move, whole_name = f"To mount it elsewhere, give it `name: {name}`", disk_name(node.name, name)
        is_lost = name in _kept(old) if disks_go_with_machine(config, node) else not disk["kept"]
        if name in wanted and wanted[name].gibibytes < disk["size"]:
            yield Problem(path, f"{name} has {disk['size']:.0f}GiB, and a disk can't shrink. Give at least that")
        elif name not in wanted and is_lost and not allowed.covers(whole_name):
            fate = "nothing would keep it from going with its machine" if disk["kept"] else "it would be deleted"
            found = f"{name} can't leave the list while {node.name} stays, as {fate}"
            yield Problem(path, f"{found}. {move}. To lose its data, add {whole_name} to {PATH}")


def problems(
    config: StackConfig, nodes: Sequence[Node], settled: Record, rebuilt: Sequence[str], allowed: Consent
) -> Iterator[Problem]:
    before, by_name = settled.get("nodes", {}), {node.name: node for node in nodes}
    for name, old in before.items():
        give_up = f"To lose its data, first run `pulumi up` with only {name} added to {PATH}"
        node, lost = by_name.get(name), _lost_with_machine(name, old, settled, allowed)
        if lost and (not node or name in rebuilt):
            found = f"{name} has the data disk {lost[0]}, which would be deleted with its machine"
            yield Problem("maintenance.rebuild" if node else "pools", f"{found}. {give_up}")
        elif node and name in rebuilt and old.get("disks") and _is_protected(config, node, allowed):
            yield Problem("maintenance.rebuild", f"{name} has a data disk that the file keeps. {give_up}")
        if node:
            yield from _edited(config, node, old, allowed)


def describe(config: StackConfig, nodes: Sequence[Node], settled: Record) -> Iterator[str]:
    before = settled.get("nodes", {})
    for node in nodes:
        old, wanted = before.get(node.name, {}).get("disks", {}), {disk.id: disk for disk in node.pool.data_disks}
        pool = f"each node of {node.path}"
        for name, disk in wanted.items() if node.name in before else ():
            if name not in old:
                yield f"Disk: {pool} gets {name}, of {disk.gibibytes}GiB, while it runs."
            elif disk.gibibytes > old[name]["size"]:
                yield f"Disk: {name} grows to {disk.gibibytes}GiB on {pool}, while it runs."
        stays = disks_go_with_machine(config, node)
        for name in sorted(old.keys() - wanted.keys()):
            fate = "is kept, and still billed" if old[name]["kept"] else "is deleted with its data"
            yield f"Beware: The disk {name} is unmounted on {pool}, and {'goes with its machine' if stays else fate}."
    for name in sorted(before.keys() - {node.name for node in nodes}):
        for disk, has in before[name].get("disks", {}).items():
            outlives = has["kept"] and not before[name]["keepsDisks"]
            yield f"Beware: The disk {disk} of {name} is {'kept, and still billed' if outlives else 'deleted'}."
