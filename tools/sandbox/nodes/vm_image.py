"""A virtual machine's disk: the nodes' Debian 13 with real kernel modules, and none of a namespace's workarounds."""

import os
import shutil
import stat
from pathlib import Path

from .. import cache
from ..shell import run
from ..tools import debian, qemu
from . import image

# What lets a node use the sandbox's internet and its seed.
_FROM_PLAIN = """
    etc/hosts etc/apt/sources.list etc/apt/sandbox.asc etc/ssl/certs/ca-certificates.crt
    usr/local/share/ca-certificates/sandbox.crt etc/cloud/cloud.cfg.d/99-sandbox.cfg
    etc/systemd/system/sshd-keygen.service.d/sandbox.conf
"""
_MASKED = """
    apt-daily.timer apt-daily-upgrade.timer fstrim.timer dpkg-db-backup.timer getty.target serial-getty@ttyS0.service
    cloud-init-hotplugd.socket ldconfig.service
"""
_IDLE_GENERATORS = "debug getty gpt-auto hibernate-resume rc-local run ssh system-update sysv tpm2"
_TEXTS = {
    "etc/fstab": "/dev/nvme0n1 / ext4 noatime 0 0\n",
    # Emulation is slow, and Python at boot most of all. So cloud-init runs once, as after Ubuntu's installer.
    "etc/cloud/cloud.cfg.d/99-virtual-machine.cfg": "runcmd: [touch /etc/cloud/cloud-init.disabled]\n",
    "etc/systemd/system.conf.d/sandbox.conf": "[Manager]\nDefaultTimeoutStartSec=600\nDefaultDeviceTimeoutSec=600\n",
}


def _take_from_nodes(tree: Path) -> None:
    """Undoes `debian.give_to_nodes`."""
    for path in (tree, *tree.rglob("*")):
        found = path.lstat()
        os.lchown(path, found.st_uid % debian.NODE_ROOT_UID, found.st_gid % debian.NODE_ROOT_UID)
        if not path.is_symlink():
            path.chmod(stat.S_IMODE(found.st_mode))  # chown clears setuid


def _make(folder: Path) -> None:
    tree, (*_, plain, rootfs) = folder / "tree", image.plain()
    run("cp", "--archive", rootfs, tree)
    image.write(tree, {**{place: plain / place for place in _FROM_PLAIN.split()}, **_TEXTS})
    for unit in _MASKED.split():
        image.link(tree, f"etc/systemd/system/{unit}", "/dev/null")
    for generator in _IDLE_GENERATORS.split():
        image.link(tree, f"etc/systemd/system-generators/systemd-{generator}-generator", "/dev/null")
    (modules,) = qemu.unpacked().glob("usr/lib/modules/*")
    shutil.copytree(modules, tree / "usr/lib/modules" / modules.name)
    shutil.copy(qemu.unpacked() / f"boot/config-{modules.name}", tree / "boot")  # kubeadm's preflight reads it
    run("chroot", tree, "/usr/sbin/depmod", modules.name)
    _take_from_nodes(tree)
    # The guest would spend its first minutes on zeroing what is already zero.
    options = ["-q", "-t", "ext4", "-E", "assume_storage_prezeroed=1", "-d", str(tree)]
    env = {**os.environ, "MKE2FS_CONFIG": str(qemu.unpacked() / "etc/mke2fs.conf")}
    run(*qemu.command("usr/sbin/mke2fs"), *options, folder / "disk", "8G", env=env)
    shutil.rmtree(tree)


def disk() -> Path:
    """A sparse file that holds one ext4 file system."""
    recipe = cache.digest(Path(__file__).read_bytes(), qemu.kernel().name, *map(str, image.plain()))
    return cache.folder(f"qemu/disk-{recipe}", "making a virtual machine's disk", _make) / "disk"
