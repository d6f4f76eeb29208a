"""What Pulumi's bridge adds to a VM's inputs in Check, so that it is saved with them.

The bridge (pkg/tfbridge/schema.go, applyDefaults) fills each unset field from the provider's schema
(proxmoxtf/resource/vm). Unlike Terraform it fills whole blocks too, and the provider can't tell those from a user's.
Fields whose default is false, 0 or empty stay out.
"""

from typing import Any

from ..home import Record

_LONG_TIMEOUTS = ("Clone", "Create", "Migrate", "Reboot", "ShutdownVm", "StartVm")
_VM: Record = {
    **dict.fromkeys(("acpi", "onBoot", "started", "rebootAfterUpdate", "tabletDevice"), True),
    **dict.fromkeys(("purgeOnDestroy", "deleteUnreferencedDisksOnDestroy"), True),
    **{f"timeout{name}": 1800 for name in _LONG_TIMEOUTS},
    "timeoutStopVm": 300,
    "bios": "seabios",
    "keyboardLayout": "en-us",
    "scsiHardware": "virtio-scsi-pci",
    **{block: {} for block in ("agent", "cpu", "memory", "operatingSystem", "watchdog")},
    "cdrom": {"fileId": ""},
    "disks": [{"interface": "scsi0"}],
    "serialDevices": [{}],
}
_BLOCKS: Record = {
    "agent": {"timeout": "15m", "type": "virtio"},
    "cdrom": {"interface": "ide3"},
    "clone": {"full": True, "retries": 1},
    "cpu": {"cores": 1, "sockets": 1, "type": "qemu64", "flags": []},
    "disks": {
        "aio": "io_uring",
        "backup": True,
        "cache": "none",
        "datastoreId": "local-lvm",
        "discard": "ignore",
        "replicate": True,
        "size": 8,
        "speed": {"read": 0, "write": 0},
    },
    "initialization": {"datastoreId": "local-lvm"},
    "memory": {"dedicated": 512},
    "networkDevices": {"bridge": "vmbr0", "model": "virtio"},
    "operatingSystem": {"type": "other"},
    "serialDevices": {"device": "socket"},
    "watchdog": {"action": "none", "model": "i6300esb"},
}


def _filled(value: Any, defaults: Record | None) -> Any:
    if defaults and isinstance(value, list):
        return [_filled(item, defaults) for item in value]
    return defaults | value if defaults and isinstance(value, dict) else value


def apply(inputs: Record) -> Record:
    return {field: _filled(value, _BLOCKS.get(field)) for field, value in (_VM | inputs).items()}
