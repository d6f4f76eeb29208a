"""An image in the manner of NixOS: Kubernetes is there already, outside /usr/bin; apt is not; /etc is read-only."""

import os
import shutil
import stat
from pathlib import Path

from .. import cache
from ..internet import apt
from ..shell import run
from ..tools import debian, kubernetes
from . import image as plain_image
from .image import FILES, link, write

_TOOLS = "opt/system/bin"
_PATH = f"/{_TOOLS}:/usr/local/sbin:/usr/sbin:/usr/bin"
_FROM_DEBIAN = (
    "usr/bin/containerd usr/bin/containerd-shim-runc-v2 usr/bin/restic usr/sbin/keepalived usr/sbin/xtables-nft-multi"
)

_CONTAINERD = """version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
cni.bin_dir = "/opt/cni/bin"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options.SystemdCgroup = true
"""
_KEELYARD_UNIT = """[Unit]
ConditionPathExists=/var/lib/keelyard/bin/boot
[Service]
Type=oneshot
ExecStart=/var/lib/keelyard/bin/boot
[Install]
WantedBy=multi-user.target
"""


def _unit(name: str) -> str:
    text = (Path(apt.__file__).parent / "files" / name).read_text().replace("/usr/bin/", f"/{_TOOLS}/")
    return text.replace("[Service]", f"[Service]\nEnvironment=PATH={_PATH}")


def _make(layer: Path, version: str) -> None:
    programs = {f"{_TOOLS}/{Path(path).name}": debian.unpacked(path) for path in _FROM_DEBIAN.split()}
    for files in apt.kubernetes_programs(version).values():
        programs |= {place.replace("usr/bin", _TOOLS): file for place, file in files.items() if "/bin/" in place}
    write(layer, {**programs, "usr/sbin/runc": debian.unpacked("usr/sbin/runc")})
    shutil.copytree(debian.unpacked(debian.LIBRARIES), layer / debian.LIBRARIES, symlinks=True)
    shutil.copytree(debian.unpacked("etc/keepalived"), layer / "etc/keepalived")
    for command in (f"ip{family}tables{verb}" for family in ("", "6") for verb in ("", "-save", "-restore")):
        link(layer, f"{_TOOLS}/{command}", "xtables-nft-multi")

    listed = run(kubernetes.binary(version, "kubeadm"), "config", "images", "list", "--kubernetes-version", version)
    units = {name: _unit(name) for name in ("containerd.service", "kubelet.service")} | {
        "keelyard.service": _KEELYARD_UNIT
    }
    write(
        layer,
        {
            **{f"etc/systemd/system/{name}": text for name, text in units.items()},
            "etc/systemd/system/kubelet.service.d/kubeadm.conf": _unit("kubelet.service.conf"),
            "etc/containerd/config.toml": _CONTAINERD.format(pause=next(i for i in listed.split() if "/pause:" in i)),
            "etc/sysctl.d/kubernetes.conf": "net.ipv4.ip_forward=1\nnet.bridge.bridge-nf-call-iptables=1\n",
            "etc/sudoers.d/path": f'Defaults secure_path="{_PATH}"\n',
            "etc/environment": f"PATH={_PATH}\n",
            "var/lib/cloud/scripts/per-boot/lock-etc": FILES / "lock-etc.sh",
        },
    )
    for name in units:
        link(layer, f"etc/systemd/system/multi-user.target.wants/{name}", f"../{name}")
    (layer / "usr/bin").mkdir()
    for name in ("apt", "apt-get", "apt-mark", "dpkg", "dpkg-query"):
        os.mknod(layer / "usr/bin" / name, stat.S_IFCHR, os.makedev(0, 0))  # how an overlay hides a file
    debian.give_to_nodes(layer)


def image(version: str) -> list[Path]:
    recipe = cache.digest(Path(__file__).read_bytes(), (FILES / "lock-etc.sh").read_bytes(), debian.system().name)
    layer = cache.folder(
        f"node-layers/prepared-{version}-{recipe}", "making a prepared image", lambda folder: _make(folder, version)
    )
    return [layer, *plain_image.plain()]
