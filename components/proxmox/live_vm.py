"""Changes to a VM that exists.

They go to Proxmox's API, one setting at a time. The provider would send all the disks again, and detach any that it
doesn't know (terraform-provider-proxmox: vm.go, vmUpdate).
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..config import Node
from ..config.pools import DataDisk
from ..digest import digest
from ..engine.resizing import Unchanged
from ..failure import Failure
from .api import Api
from .template import Template, gibibytes, options


def _serial(disk: DataDisk) -> str:
    return f"ky-{digest(disk.id)}"  # at most 20 characters


def device(disk: DataDisk) -> str:
    return f"/dev/disk/by-id/virtio-{_serial(disk)}"


@dataclass(frozen=True)
class Change:
    words: tuple[str, ...] = ()
    settings: tuple[tuple[str, int | str | None], ...] = ()  # None deletes one
    disk: tuple[str, int] | None = None  # its drive, and its new size in GiB


@dataclass(frozen=True)
class LiveVm:
    api: Api
    node: Node

    def _path(self) -> str:
        """It may have been migrated."""
        for vm in self.api.run("get", "cluster/resources", type="vm"):
            if int(vm["vmid"]) == self.node.vm_id:
                return f"nodes/{vm['node']}/qemu/{self.node.vm_id}"
        raise Failure(f"Proxmox lists no VM {self.node.vm_id} for {self.node.name}. Run pulumi up --refresh.")

    def is_off(self) -> bool:
        return bool(self.api.run("get", f"{self._path()}/status/current")["status"] == "stopped")

    def _configure(self, path: str, settings: dict[str, Any]) -> None:
        given = {key: value for key, value in settings.items() if value is not None}
        deleted = {"delete": ",".join(sorted(settings.keys() - given))} if len(given) < len(settings) else {}
        if settings:
            self.api.run("post", f"{path}/config", **given, **deleted)

    def change_and_start(self, change: Change) -> None:
        path = self._path()
        before = self.api.run("get", f"{path}/config")
        try:
            self._configure(path, dict(change.settings))
            if change.disk:
                self.api.run("put", f"{path}/resize", disk=change.disk[0], size=f"{change.disk[1]}G")
            self.api.run("post", f"{path}/status/start")
        except Failure as failure:
            with suppress(Failure):  # the token may lack the privilege for both ways
                self._configure(path, {key: before.get(key) for key, _ in change.settings})
            self.api.run("post", f"{path}/status/start")
            remedy = "Mend that or correct the stack file, and run pulumi up again. No later machine was touched."
            raise Unchanged(f"{self.node.name} was not resized, and was started again. {failure}\n{remedy}") from None

    def attach_disks(self, datastore: str | None) -> None:
        """It adds and grows, and never detaches. Each is known by its serial number."""
        for disk in self.node.pool.data_disks:
            path = self._path()
            vm = Template.read("", self.api.run("get", f"{path}/config"))
            drives = {name: options(vm.config[name], "file") for name in vm.volumes}
            if drive := next((name for name, has in drives.items() if has.get("serial") == _serial(disk)), None):
                if gibibytes(drives[drive]) < disk.gibibytes:
                    self.api.run("put", f"{path}/resize", disk=drive, size=f"{disk.gibibytes}G")
            elif drive := next((name for slot in range(1, 16) if (name := f"virtio{slot}") not in vm.config), None):
                new = f"{datastore or vm.datastore}:{disk.gibibytes},discard=on,serial={_serial(disk)}"
                self._configure(path, {drive: new})
            else:
                raise Failure(
                    f"{self.node.name} has no free virtio slot for the disk {disk.id}. Detach one in Proxmox."
                )
