"""Debian 13's QEMU, cloud kernel and mke2fs. They are unpacked into the cache, and not installed on this machine."""

from pathlib import Path

from .. import cache
from ..shell import run
from . import debian

_PACKAGES = "qemu-system-x86 e2fsprogs linux-image-cloud-amd64"


def unpacked() -> Path:
    def make(folder: Path) -> None:
        mirror = debian.mirror()
        extract = ["mmdebstrap", "--mode=root", "--variant=extract", f"--include={_PACKAGES}"]
        run("unshare", "--mount", *extract, "trixie", folder, mirror)

    return cache.folder(f"qemu/{cache.digest(_PACKAGES)}", "unpacking QEMU and a kernel (about 1 min, once)", make)


def command(program: str) -> list[str]:
    """How to run one of those packages' programs here, whatever this machine's own libraries are."""
    libraries = unpacked() / debian.LIBRARIES
    return [str(libraries / debian.LOADER), "--library-path", str(libraries), str(unpacked() / program)]


def kernel() -> Path:
    (file,) = unpacked().glob("boot/vmlinuz-*")
    return file
