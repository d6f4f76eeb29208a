"""What a template has, so that its clones keep it. The provider's defaults would override all of this."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

_DRIVE = re.compile(r"(scsi|virtio|sata|ide)\d+")
_GIBIBYTES = {"": 2**-30, "K": 2**-20, "M": 2**-10, "G": 1, "T": 2**10}


def _options(value: object, first: str) -> dict[str, str]:
    """Proxmox writes `local-lvm:vm-1-disk-0,size=8G`: the first value may have no key."""
    parts = [part.partition("=") for part in str(value).split(",") if part]
    return {key if equals else first: text if equals else key for key, equals, text in parts}


@dataclass(frozen=True)
class Template:
    node: str | None = None
    interface: str = "scsi0"
    datastore: str = "local-lvm"
    gibibytes: int = 0
    disk_options: dict[str, str] = field(default_factory=dict)
    cloud_init: str | None = "ide2"
    cpu_type: str = "x86-64-v2-AES"
    cpu_flags: tuple[str, ...] = ()
    has_agent: bool = False

    @classmethod
    def read(cls, node: str, config: dict[str, Any]) -> "Template":
        drives = {name: _options(value, "volume") for name, value in sorted(config.items()) if _DRIVE.fullmatch(name)}
        cloud_init = next((name for name, drive in drives.items() if "cloudinit" in drive["volume"]), None)
        disks = [name for name, drive in drives.items() if drive.get("media") != "cdrom" and name != cloud_init]
        boot_order = [*_options(config.get("boot", ""), "legacy").get("order", "").split(";"), config.get("bootdisk")]
        root = next((name for name in [*boot_order, *disks] if name in disks), "")
        disk = drives.get(root, {"volume": ""})
        size = re.fullmatch(r"([\d.]+)([KMGT]?)", disk.get("size", "0"))
        cpu = _options(config.get("cpu", "kvm64"), "cputype")
        return cls(
            node,
            root,
            disk["volume"].partition(":")[0],
            math.ceil(float(size[1]) * _GIBIBYTES[size[2]]) if size else 0,
            disk,
            cloud_init,
            cpu.get("cputype", "kvm64"),
            tuple(filter(None, cpu.get("flags", "").split(";"))),
            _options(config.get("agent", "0"), "enabled").get("enabled") == "1",
        )
