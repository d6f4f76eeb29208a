"""A plain Debian 13 root file system, and the packages that it lacks."""

import os
import re
import stat
from pathlib import Path

from .. import cache
from ..shell import run

NODE_ROOT_UID = 1_000_000
LIBRARIES = "usr/lib/x86_64-linux-gnu"
LOADER = "ld-linux-x86-64.so.2"
GRPC = "python3-cryptography python3-grpcio"  # for the signer of Talos nodes, and for their stand-in

# What a cloud image holds. Nothing that Keelyard installs may be added here.
_INSTALLED = (
    "systemd systemd-sysv systemd-resolved udev dbus netplan.io openssh-server cloud-init sudo iproute2 kmod procps "
    "curl ca-certificates mount"
)
_DOWNLOADED = (
    "containerd runc iptables nftables conntrack ethtool gpg keepalived restic unattended-upgrades "
    "containernetworking-plugins busybox-static haproxy dnsmasq-base ipset e2fsprogs wireguard-tools wireguard-go"
)


def system() -> Path:
    """A folder with `rootfs` (owned by the nodes' root), `debs`, and those debs `unpacked`."""
    key = f"debian/{cache.digest(_INSTALLED, _DOWNLOADED)}"
    return cache.folder(key, "making the nodes' Debian 13 image (about 1 min, once)", _bootstrap)


def mirror() -> str:
    return os.environ.get("KEELYARD_DEBIAN_MIRROR", "http://deb.debian.org/debian")


def _bootstrap(folder: Path) -> None:
    rootfs = folder / "rootfs"
    (folder / "debs").mkdir()
    download = f"apt-get install -y --download-only --no-install-recommends -o Dir::Cache::archives=/debs {_DOWNLOADED}"
    run(
        *("unshare", "--mount", "mmdebstrap", "--mode=root", "--variant=apt"),
        *(f"--dpkgopt=path-exclude=/usr/share/{skipped}/*" for skipped in ("doc", "man", "locale")),
        f"--include={_INSTALLED}",
        f'--customize-hook=mkdir -p "$1/debs/partial" && chroot "$1" {download}',
        '--customize-hook=mv "$1"/debs/*.deb "$1/../debs" && rm -r "$1/debs"',
        *("trixie", rootfs, mirror()),
    )
    for deb in (folder / "debs").iterdir():
        run("dpkg-deb", "--extract", deb, folder / "unpacked")
    for identity in (*rootfs.glob("etc/ssh/ssh_host_*"), rootfs / "etc/hostname", rootfs / "var/lib/dbus/machine-id"):
        identity.unlink(missing_ok=True)
    (rootfs / "etc/machine-id").unlink(missing_ok=True)
    (rootfs / "etc/machine-id").touch()
    give_to_nodes(rootfs)


def give_to_nodes(tree: Path) -> None:
    """Shift every owner into the nodes' user namespace."""
    for path in (tree, *tree.rglob("*")):
        found = path.lstat()
        if found.st_uid < NODE_ROOT_UID:
            os.lchown(path, found.st_uid + NODE_ROOT_UID, found.st_gid % NODE_ROOT_UID + NODE_ROOT_UID)
            if not path.is_symlink():
                path.chmod(stat.S_IMODE(found.st_mode))  # chown clears setuid


def unpacked(path: str) -> Path:
    return system() / "unpacked" / path


def extracted(packages: str) -> Path:
    """A folder with the `debs` of packages that only some tests need, their dependencies too, and all in one `root`."""

    def make(folder: Path) -> None:
        (folder / "debs").mkdir()
        run(
            *("unshare", "--mount", "mmdebstrap", "--mode=root", "--variant=extract", f"--include={packages}"),
            '--extract-hook=cp "$1"/var/cache/apt/archives/*.deb "$1/../debs"',
            *("trixie", folder / "root", mirror()),
        )

    return cache.folder(f"debian/extracted-{cache.digest(packages)}", f"unpacking Debian's {packages}", make)


def command(program: Path, root: Path | None = None) -> list[str]:
    """How to run one of Debian 13's programs here, whatever this machine's own libraries are.

    `root` is where it was extracted, unless it is one of the nodes' packages.
    """
    base = system() / "rootfs" / LIBRARIES
    more = root / LIBRARIES if root else unpacked(LIBRARIES)
    return [str(base / LOADER), "--library-path", f"{base}:{more}", str(program)]


def libraries(*programs: Path, root: Path | None = None) -> dict[str, Path]:
    """The shared libraries that the programs need, by their place in a container image."""
    needed = {}
    for program in programs:
        *loader, target = command(program, root)
        for name, source in re.findall(r"\s(lib\S+) => (/\S+)", run(*loader, "--list", target, check=False)):
            needed[f"{LIBRARIES}/{name}"] = Path(source)
    return needed
