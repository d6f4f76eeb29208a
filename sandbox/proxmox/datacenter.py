"""The records of one Proxmox cluster. Each VM has its `config` as the API spells it, and facts about its `guest`."""

from collections.abc import Iterable

from ..home import Home, Record


def provide(home: Home, nodes: Iterable[str]) -> None:
    with home.edit("proxmox") as record:
        record["nodes"] = sorted({*record.get("nodes", ()), *nodes})
        record.setdefault("vms", {})
        record.setdefault("files", {})


def template(vm_id: int, node: str, prepared: str = "") -> Record:
    """Unlike the provider's defaults in every way that a clone must keep."""
    config = {
        "name": f"template-{vm_id}",
        "template": 1,
        "agent": "enabled=1,fstrim_cloned_disks=1",
        "boot": "order=virtio0;net0",
        "cpu": "host",
        "ide2": f"tank:vm-{vm_id}-cloudinit,media=cdrom",
        "virtio0": f"tank:base-{vm_id}-disk-0,discard=on,size=3584M",
    }
    return {"node": node, "config": config, "guest": {"agent": True, "cloudInit": True, "prepared": prepared}}


def provide_template(home: Home, vm_id: int, node: str, prepared: str) -> None:
    with home.edit("proxmox") as record:
        if vm_id not in record.get("withheld", ()):
            record["vms"].setdefault(str(vm_id), template(vm_id, node, prepared))
