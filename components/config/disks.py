"""An entry of a pool's `dataDisks`."""

import math
import re
from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from .addresses import Name
from .block import Block
from .errors import show
from .values import Switch, items, size, text

MOST_DISKS = 8
# The system needs what is in these, or `kubeadm reset` empties them.
_NOT_WITHIN = "/bin /boot /dev /etc /lib /proc /root /run /sbin /sys /usr /opt/cni /var/log/keelyard"
_NOT_IN_VAR_LIB = "apt cloud cni dpkg etcd keelyard kubelet systemd"


def _mount(value: Any) -> str:
    typed = text(value)
    if not re.fullmatch(r"(/+\w[\w.-]*)+/*", typed, re.ASCII) or len(typed) > 100:
        raise ValueError(f"{show(typed)} is not a plain path of up to 100 characters. Give one such as /mnt/data")
    path = PurePosixPath("/" + typed.lstrip("/"))
    for taken in map(PurePosixPath, (*_NOT_WITHIN.split(), *(f"/var/lib/{name}" for name in _NOT_IN_VAR_LIB.split()))):
        if path.is_relative_to(taken) or taken.is_relative_to(path):
            raise ValueError(f"{path} would hide or share {taken}, which the node needs. Use one such as /mnt/data")
    return str(path)


class DataDisk(Block):
    size: Annotated[int, size(bare_unit="g")]
    """Such as `100GiB`; a bare number is GiB. It can grow."""
    mount: Annotated[str, BeforeValidator(_mount)] | None = None
    """Where it is mounted. An empty disk gets ext4. Without this, it is left raw."""
    name: Name | None = None
    """Tells it from the node's other disks. By default the last part of `mount`, or `raw`."""
    delete_with_node: Switch = False
    """Lets the disk and its data be deleted, when its node is."""

    @property
    def id(self) -> str:
        return self.name or re.sub(r"[^a-z0-9]+", "-", PurePosixPath(self.mount or "raw").name.lower()).strip("-")

    @property
    def gibibytes(self) -> int:
        return math.ceil(self.size / 1024)


def _one_or_more(value: Any) -> Any:
    return items([value] if isinstance(value, dict) else value)


def _apart(disks: tuple[DataDisk, ...]) -> tuple[DataDisk, ...]:
    if len(disks) > MOST_DISKS:
        raise ValueError(f"has {len(disks)} disks, and the limit is {MOST_DISKS}")
    for index, disk in enumerate(disks):
        if not disk.id:
            raise ValueError(f"{disk.mount} gives its disk no name. Add a `name`")
        for other in disks[:index]:
            if other.id == disk.id:
                raise ValueError(f"has two disks named {disk.id}. Give one a `name`")
            shorter, longer = sorted((f"{disk.mount}/", f"{other.mount}/"))
            if disk.mount and other.mount and longer.startswith(shorter):
                raise ValueError(f"mounts {other.mount} and {disk.mount}, one within the other. Keep them apart")
    return tuple(sorted(disks, key=lambda disk: disk.id))


# Not `Many`, which would take two like disks for one that was typed twice.
DataDisks = Annotated[tuple[DataDisk, ...], BeforeValidator(_one_or_more), AfterValidator(_apart)]
