"""One machine: a disk, a cloud-init seed, cables and a power switch. Used inside the sandbox."""

import json
import os
import shutil
import stat
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from .. import cache
from ..errors import SandboxError
from ..home import Home, Record
from ..shell import run
from ..tools import debian
from ..world import daemons, lifecycle, network
from . import cgroups, container


@dataclass(frozen=True)
class Port:
    interface: str
    mac: str
    namespace: str | None
    bridge: str
    isolated: bool = False
    delay: float = 0  # seconds after the first boot until it is plugged in


@dataclass(frozen=True)
class Machine:
    home: Home
    name: str

    @property
    def folder(self) -> Path:
        return self.home.path / "machines" / self.name

    @classmethod
    def existing(cls, home: Home, name: str) -> "Machine":
        names = sorted(path.name for path in home.path.glob("machines/*"))
        if name not in names:
            raise SandboxError(f"no machine is named {name}. There are: {', '.join(names) or 'none'}.")
        return cls(home, name)

    def create(
        self,
        image: Sequence[Path],
        seed: Mapping[str, str],
        ports: Sequence[Port],
        memory_mib: int,
        *,
        starts: bool = True,
    ) -> None:
        """`image` lists the disk's layers, the top one first."""
        for part in ("upper", "work", "root", "seed", *container.BOUND_FOLDERS):
            (self.folder / part).mkdir(parents=True)
        self.write_seed({**seed, "vendor-data": self.home.read("faults").get("vendorData", "")})
        os.mknod(self.folder / "tun", stat.S_IFCHR | 0o600, os.makedev(10, 200))  # the host's is not the node's to open
        debian.give_to_nodes(self.folder)
        cgroup = f"keelyard-{cache.digest(str(self.home.path))[:6]}-{self.name}"
        (self.folder / "config.json").write_text(json.dumps(container.specification(self.folder, cgroup, memory_mib)))
        (self.folder / "ports.json").write_text(json.dumps([asdict(port) for port in ports]))
        layers = f"lowerdir={':'.join(map(str, image))},upperdir={self.folder}/upper,workdir={self.folder}/work"
        run("mount", "-t", "overlay", "-o", f"{layers},volatile", "overlay", self.folder / "root")
        if starts:
            self.start()

    def write_seed(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            (self.folder / "seed" / name).write_text(text)

    @property
    def ports(self) -> list[Port]:
        return [Port(**port) for port in json.loads((self.folder / "ports.json").read_text())]

    @property
    def process(self) -> Record:
        return self.home.read(f"machines/{self.name}/process")

    @property
    def runc(self) -> list[str]:
        return ["runc", "--root", str(self.folder / "runc")]

    def start(self) -> None:
        if daemons.alive(self.process):
            return
        self.power_off()
        daemons.keep(
            self.home, f"power-{self.name}", [*lifecycle.python("nodes.power"), str(self.home.path), self.name]
        )
        daemons.wait_for(lambda: daemons.alive(self.process), f"{self.name} to boot (see power-{self.name}.log)")

    def boot(self) -> int:
        """Starts systemd, with all but the late cables plugged in, and returns its process id."""
        pid_file = self.folder / "pid"
        create = [*self.runc, "create", "--no-new-keyring", "--bundle", self.folder, "--pid-file", pid_file, self.name]
        subprocess.run([*map(str, create)], stdin=subprocess.DEVNULL, check=True)
        pid = int(pid_file.read_text())
        cgroups.delegate(self.folder)
        for port in self.ports:
            if not port.delay:
                self.plug(port, pid)
        run(*self.runc, "start", self.name)
        with self.home.edit(f"machines/{self.name}/process") as process:
            process.update(daemons.identify(pid))
        return pid

    def plug(self, port: Port, pid: int) -> None:
        far_end = f"{port.interface} address {port.mac} netns {pid}"
        network.plug(port.namespace, port.bridge, self._cable(port), far_end, isolated=port.isolated)

    def is_plugged(self, port: Port) -> bool:
        where = ["-netns", port.namespace] if port.namespace else []
        return self._cable(port) in run("ip", *where, "-brief", "link")

    def _cable(self, port: Port) -> str:
        return f"m{cache.digest(self.name, port.interface)}"

    def release(self) -> None:
        """Clears what the last boot left."""
        for port in self.ports:
            network.ip(port.namespace, f"link del {self._cable(port)}", check=False)
        cgroups.remove(self.folder)
        shutil.rmtree(self.folder / "runc", ignore_errors=True)

    def power_off(self) -> None:
        """A power cut: cables first, so that peers hear nothing more."""
        daemons.stop(self.home, f"power-{self.name}")
        for port in self.ports:
            network.ip(port.namespace, f"link set {self._cable(port)} down", check=False)
        daemons.end(self.process)
        self.release()

    def delete(self) -> None:
        if not self.folder.exists():
            return
        self.power_off()
        if os.path.ismount(self.folder / "root"):
            run("umount", "--lazy", self.folder / "root")
        shutil.rmtree(self.folder)
