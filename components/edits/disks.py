"""What an edit does to data disks, and what it may not do."""

from collections.abc import Iterator, Sequence

from ..config import Node, Problem, StackConfig
from .record import Record, disks_go_with_machine, keeps_disks

_GIVE_UP = "To give up the data, first run `pulumi up` with `deleteWithNode: true` on it"


def _kept(node: Record) -> list[str]:
    """The disks that would be lost with the machine."""
    return [name for name, disk in node.get("disks", {}).items() if disk["kept"] and node["keepsDisks"]]


def problems(config: StackConfig, nodes: Sequence[Node], settled: Record, rebuilt: Sequence[str]) -> Iterator[Problem]:
    before, by_name = settled.get("nodes", {}), {node.name: node for node in nodes}
    for name, old in before.items():
        if (name not in by_name or name in rebuilt) and (kept := _kept(old)):
            found = f"{name} has the data disk {kept[0]}, which would be deleted with its machine"
            yield Problem("maintenance.rebuild" if name in by_name else "pools", f"{found}. {_GIVE_UP}")
    for node in nodes:
        old, path = before.get(node.name, {}), f"{node.path}.dataDisks"
        wanted = {disk.id: disk for disk in node.pool.data_disks}
        if node.name in rebuilt and keeps_disks(config, node) and old.get("disks") and not _kept(old):
            yield Problem("maintenance.rebuild", f"{node.name} has a data disk that the file keeps. {_GIVE_UP}")
        for name, disk in old.get("disks", {}).items():
            if name in wanted and wanted[name].gibibytes < disk["size"]:
                yield Problem(path, f"{name} has {disk['size']:.0f}GiB, and a disk can't shrink. Give at least that")
            elif name not in wanted and name in _kept(old):
                found = f"{name} can't leave the list, as nothing would then keep it from being deleted"
                yield Problem(path, f"{found}. To mount it elsewhere, give it `name: {name}`. {_GIVE_UP}")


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
            yield f"Beware: The disk {disk} of {name} is {'kept, and still billed' if has['kept'] else 'deleted'}."
