"""The stand-in's disk and seed. It is a prepared node with no SSH, whose kubelet only `machined` starts."""

import base64
import hashlib
import os
import shutil
import stat
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import serialization

from .. import cache
from ..home import Home
from ..internet import authority
from ..nodes import prepared
from ..nodes.image import link, write
from ..tools import conda, debian

_SOURCE = Path(__file__).with_name("machined")
_UNIT = """[Unit]
After=cloud-init-network.service cloud-final.service
DefaultDependencies=no
[Service]
WorkingDirectory=/opt/talos
ExecStart=/usr/bin/python3 -u -m machined
"""
_WANTED = "etc/systemd/system/multi-user.target.wants"


def talosctl() -> Path:
    return conda.install("talosctl", "1.12.6", dependencies=False) / "bin/talosctl"


def _make(layer: Path) -> None:
    libraries, rootfs = debian.extracted(debian.GRPC) / "root", debian.system() / "rootfs"
    for file in (file for file in (libraries / "usr/lib").rglob("*") if file.is_file()):
        if not os.path.lexists(rootfs / (place := file.relative_to(libraries))):
            (layer / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, layer / place, follow_symlinks=False)
    write(layer, {f"opt/talos/machined/{file.name}": file for file in _SOURCE.glob("*.py")})
    write(layer, {"opt/talos/talosctl": talosctl(), "etc/systemd/system/machined.service": _UNIT})
    link(layer, f"{_WANTED}/machined.service", "../machined.service")
    for unit in ("ssh.service", "ssh.socket", "kubelet.service"):
        link(layer, f"etc/systemd/system/{unit}", "/dev/null")
    for hidden in (f"{_WANTED}/containerd.service", "var/lib/cloud/scripts/per-boot/lock-etc"):
        (layer / hidden).parent.mkdir(parents=True, exist_ok=True)
        os.mknod(layer / hidden, stat.S_IFCHR, os.makedev(0, 0))
    debian.give_to_nodes(layer)


def image(kubernetes_version: str) -> list[Path]:
    sources = (file.read_bytes() for file in (Path(__file__), *sorted(_SOURCE.glob("*.py"))))
    key = f"node-layers/talos-{cache.digest(debian.system().name, *sources)}"
    return [cache.folder(key, "making the image of Talos' stand-in", _make), *prepared.image(kubernetes_version)]


def maintenance_pair(home: Home, address: str) -> bytes:
    """Returns the key and certificate of maintenance mode. The real one has new ones after each boot."""
    file = home.path / f"talos-{cache.digest(address)}.pem"
    if not file.exists():
        file.write_text(authority.issue(("maintenance-service.talos.dev",)))
    return file.read_bytes()


def fingerprint(home: Home, address: str) -> str:
    """Returns what its console would show."""
    key = x509.load_pem_x509_certificate(maintenance_pair(home, address)).public_key()
    public = key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    return base64.b64encode(hashlib.sha256(public).digest()).decode()


def seed(home: Home, address: str, version: str) -> dict[str, str]:
    """cloud-init only gives it the address that DHCP would."""
    return {
        "user-data": "#cloud-config\nusers: []\npreserve_hostname: true\n",
        "talos-version": f"v{version}",
        "talos-maintenance.pem": maintenance_pair(home, address).decode(),
    }
