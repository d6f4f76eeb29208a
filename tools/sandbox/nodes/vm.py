"""A machine with a kernel of its own, under QEMU's software emulation. Used inside the sandbox."""

import os
import shutil
import socket
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from .. import cache
from ..errors import SandboxError
from ..home import Home
from ..shell import run
from ..tools import qemu
from ..world import daemons, network
from . import vm_image

_MEMORY_MIB = 2048
# With the AES and SHA instructions, which speed up every download, but without those that are slow to emulate.
_CPU = "max,avx2=off,vaes=off,erms=off,fsrm=off,la57=off,svm=off"
# The cloud kernel has NVMe and ext4 built in, so it needs no initrd. The second line only saves emulated work.
_KERNEL_ARGUMENTS = """
    root=/dev/nvme0n1 rw rootwait console=ttyS0 net.ifnames=0 panic=10
    quiet mitigations=off init_on_alloc=0 audit=0 nowatchdog no_timer_check tsc=reliable cryptomgr.notests
"""


def wanted(home: Home) -> list[str]:
    """The existing hosts and Proxmox's VMs that a test wants under QEMU, by their nodes' names."""
    return list(home.read("faults").get("virtualMachines", []))


@dataclass(frozen=True)
class VirtualMachine:
    home: Home
    name: str

    @property
    def folder(self) -> Path:
        return self.home.path / "machines" / self.name

    @property
    def exists(self) -> bool:
        return (self.folder / "disk").exists()

    @property
    def _cable(self) -> str:
        return f"v{cache.digest(self.name)}"

    def create(self, seed: Mapping[str, str], mac: str, bridge: str, memory_mib: int = _MEMORY_MIB) -> None:
        (self.folder / "seed").mkdir(parents=True)
        for name, text in seed.items():
            (self.folder / "seed" / name).write_text(text)
        (self.folder / "mac").write_text(mac)
        run("cp", "--sparse=always", vm_image.disk(), self.folder / "disk")
        network.ip(None, f"tuntap add {self._cable} mode tap", f"link set {self._cable} master {bridge} up")
        self.start(memory_mib)

    def _command(self, memory_mib: int) -> list[str]:
        files, folder = qemu.unpacked() / "usr/share", f"machines/{self.name}"  # a daemon starts in the sandbox's home
        return [
            *qemu.command("usr/bin/qemu-system-x86_64"),
            *("-nodefaults", "-no-user-config", "-display", "none", "-sandbox", "on,spawn=deny"),
            *("-L", str(files / "qemu"), "-L", str(files / "seabios")),
            # One CPU, as a second makes every emulated atomic instruction dearer.
            *("-machine", "q35", "-accel", "tcg", "-cpu", _CPU, "-smp", "1", "-m", str(memory_mib)),
            *("-kernel", str(qemu.kernel()), "-append", " ".join(_KERNEL_ARGUMENTS.split())),
            *("-drive", f"if=none,id=disk,format=raw,cache=unsafe,file={folder}/disk"),
            *("-device", "nvme,drive=disk,serial=disk"),
            *("-blockdev", f"vvfat,node-name=seed,label=CIDATA,read-only=on,dir={folder}/seed"),
            *("-device", "virtio-blk-pci,drive=seed"),
            *("-netdev", f"tap,id=lan,ifname={self._cable},script=no,downscript=no"),
            *("-device", f"virtio-net-pci,netdev=lan,romfile=,mac={(self.folder / 'mac').read_text()}"),
            *("-device", "virtio-rng-pci", "-serial", "stdio"),
            *("-monitor", f"unix:{folder}/monitor,server,nowait", "-device", "pcie-pci-bridge,id=slots"),
            *(word for disk in sorted(self.folder.glob("data-*")) for word in self._disk_options(disk)),
        ]

    def _disk_options(self, disk: Path) -> tuple[str, ...]:
        serial = disk.name.removeprefix("data-")
        drive, device = f"if=none,id={serial},format=raw,file={disk}", f"drive={serial},serial={serial},bus=slots"
        return "-drive", drive, "-device", f"virtio-blk-pci,{device},addr={1 + int(cache.digest(serial), 16) % 30:x}"

    def give_disk(self, serial: str, gibibytes: int) -> None:
        """Plugs it in, or grows it."""
        disk, size = self.folder / f"data-{serial}", gibibytes << 30
        _, drive, _, device = self._disk_options(disk)
        orders = (
            [f"block_resize {serial} {gibibytes}G"]
            if disk.exists()
            else [f"drive_add 0 {drive}", f"device_add {device}"]
        )
        if not disk.exists() or not self.running:
            disk.touch()
            os.truncate(disk, size)
        if self.running:
            with socket.socket(socket.AF_UNIX) as monitor:
                monitor.connect(str(self.folder / "monitor"))
                monitor.sendall("".join(f"{order}\n" for order in (*orders, "info status")).encode())
                next(line for line in monitor.makefile() if "VM status" in line)

    @property
    def running(self) -> bool:
        return daemons.alive(self.home.read("daemons").get(f"power-{self.name}", {}))

    def wait_for_port(self, address: str, port: int) -> None:
        """A host that a stack file lists is up already, and this one takes minutes to boot."""

        def answers() -> bool:
            if not self.running:
                said = (self.home.path / f"power-{self.name}.log").read_text(errors="replace")[-2000:]
                raise SandboxError(f"QEMU ended while {self.name} was booting:\n{said}")
            with socket.socket() as link:
                link.settimeout(5)
                if link.connect_ex((address, port)) == 0:
                    return True
            time.sleep(1)
            return False

        daemons.wait_for(answers, f"{self.name} to boot (see power-{self.name}.log)", seconds=1200)

    def start(self, memory_mib: int = _MEMORY_MIB) -> None:
        """The console goes to power-NAME.log."""
        daemons.keep(self.home, f"power-{self.name}", self._command(memory_mib))

    def power_off(self) -> None:
        daemons.stop(self.home, f"power-{self.name}")

    def delete(self) -> None:
        self.power_off()
        network.ip(None, f"link del {self._cable}")
        shutil.rmtree(self.folder)
