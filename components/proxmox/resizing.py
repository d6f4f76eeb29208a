"""How a VM differs from its pool, and whether its host has the PCI devices. Nothing here has a side effect."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ..config import Node, Problem
from . import hardware
from .inventory import Inventory
from .live_vm import Change
from .template import Template, options


def _pci(node: Node, vm: Template) -> dict[str, int | str | None]:
    wanted, has = node.pool.pci_devices, vm.mappings
    if wanted is None or sorted(wanted) == sorted(has.values()):
        return {}
    new = dict(zip(vm.free_pci_slots, wanted, strict=False))
    return {
        f"hostpci{slot}": f"mapping={new[slot]}{',pcie=1' * vm.is_q35}" if slot in new else None
        for slot in sorted({*has, *new})
        if has.get(slot) != new.get(slot)
    }


def change(node: Node, vm: Template) -> Change:
    """A pool that gives no `disk` takes whatever size its VMs have."""
    (cores, memory, disk), config = hardware.size(node, vm), vm.config
    words, settings = [], _pci(node, vm)
    if settings:
        has, wanted = (", ".join(names) or "none" for names in (vm.mappings.values(), node.pool.pci_devices or ()))
        words.append(f"PCI devices {has} to {wanted}")
    if (has_cores := int(config.get("vcpus") or int(config.get("cores", 1)) * int(config.get("sockets", 1)))) != cores:
        words.append(f"{has_cores} cores to {cores}")
        settings |= {"cores": cores, "sockets": 1} | ({"vcpus": cores} if config.get("vcpus") else {})
    if (has_memory := int(options(config.get("memory", 512), "current")["current"])) != memory:
        words.append(f"{has_memory} MiB of memory to {memory}")
        settings["memory"] = memory
    if grows := bool(node.pool.disk) and disk > vm.gibibytes:
        words.append(f"a disk of {vm.gibibytes} GiB to {disk}")
    return Change(tuple(words), tuple(settings.items()), (vm.interface, disk) if grows else None)


def shrinking(node: Node, vm: Template) -> Iterator[Problem]:
    if node.pool.disk and hardware.size(node, vm)[2] < vm.gibibytes:
        found = f"{node.name} has a disk of {vm.gibibytes} GiB, which can't shrink"
        yield Problem(f"{node.path}.disk", f"{found}. Give at least that, or {node.pool.new_numbers}")


def pci_problems(
    inventory: Inventory, nodes: Sequence[Node], hosts: Mapping[str, str], due: Sequence[Node]
) -> Iterator[Problem]:
    """`due` are those that get their devices in this run."""
    needed = Counter((hosts[node.name], name) for node in nodes for name in node.pool.pci_devices or ())
    for node in (node for node in due if node.pool.pci_devices):
        host, path = hosts[node.name], f"{node.path}.pciDevices"
        for name in node.pool.pci_devices or () if (mappings := inventory.pci_mappings()) is not None else ():
            devices = (mappings or {}).get(name)
            if devices is None or inventory.lacks("Mapping.Use", f"/mapping/pci/{name}"):
                remedy = "Make it under Datacenter, Resource Mappings, and give the token Mapping.Use on it"
                yield Problem(path, f"the token may use no PCI mapping {name}. {remedy}")
            elif devices[host] < needed[host, name]:
                found = f"{name} has {devices[host]} devices on {host}, and the VMs there need {needed[host, name]}"
                yield Problem(path, f"{found}. Add some to the mapping, or use other proxmoxNodes")
