"""The nodes' disk image: plain Debian 13, under a thin layer of what running in a namespace takes."""

import platform
import shutil
from collections.abc import Mapping
from pathlib import Path

from .. import cache
from ..internet import authority
from ..shell import run
from ..tools import debian

FILES = Path(__file__).parent / "files"

_MASKED = """
    apt-daily.timer apt-daily-upgrade.timer fstrim.timer dpkg-db-backup.timer getty@tty1.service console-getty.service
    sys-kernel-debug.mount sys-kernel-tracing.mount sys-kernel-config.mount systemd-networkd-wait-online.service
    cloud-init-hotplugd.socket
"""
# A node can't load modules, so these count as built in. Any other name fails, as a misspelt one should.
_MODULES = "br_netfilter overlay vxlan nf_conntrack iscsi_tcp dm_crypt nfs ip_vs"

_TEXTS = {
    "etc/hosts": "127.0.0.1 localhost\n::1 localhost\n",
    "etc/apt/sources.list": "deb [signed-by=/etc/apt/sandbox.asc] http://deb.debian.org/debian trixie main\n",
    "etc/cloud/cloud.cfg.d/99-sandbox.cfg": (
        "datasource_list: [ NoCloud ]\nntp: {enabled: false}\nresize_rootfs: false\ngrowpart: {mode: 'off'}\n"
        "locale: false\napt: {preserve_sources_list: true}\nssh_genkeytypes: [ed25519, ecdsa]\n"
    ),
    "etc/systemd/system/sshd-keygen.service.d/sandbox.conf": "[Unit]\nConditionPathExists=!/var/lib/cloud\n",
    "etc/systemd/system.conf.d/sandbox.conf": "[Manager]\nDefaultTimeoutStopSec=10s\n",
    "etc/systemd/system/service.d/sandbox.conf": "[Service]\nKeyringMode=inherit\n",
    # On cgroup v1, systemd removes device cgroups that no unit asks for, and a node's first pods fail for 10 s.
    "etc/systemd/system/kubepods-.slice.d/sandbox.conf": "[Slice]\nDeviceAllow=char-* rwm\nDeviceAllow=block-* rwm\n",
}

# As in Hetzner's images: root may log in.
_HETZNER = {"etc/cloud/cloud.cfg.d/90-hetzner.cfg": "disable_root: false\nusers: []\nmanage_etc_hosts: true\n"}
# Only some of them also give a card DHCP whenever it appears.
_LATE_CARDS = {
    "etc/systemd/network/90-private.network": (
        "[Match]\nName=en*\n[Network]\nDHCP=ipv4\nIPv6AcceptRA=no\n[DHCPv4]\nUseMTU=yes\n"
    ),
}


def write(layer: Path, contents: Mapping[str, str | Path]) -> None:
    for place, content in contents.items():
        (layer / place).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            shutil.copy(content, layer / place)
        else:
            (layer / place).write_text(content)


def link(layer: Path, place: str, target: str) -> None:
    (layer / place).parent.mkdir(parents=True, exist_ok=True)
    (layer / place).symlink_to(target)


def _make(layer: Path) -> None:
    rootfs, trusted = debian.system() / "rootfs", authority.certificate().read_text()
    modules = f"usr/lib/modules/{platform.release()}"
    write(layer, _TEXTS)
    write(
        layer,
        {
            "usr/local/sbin/sandbox-boot": FILES / "sandbox-boot.sh",
            "usr/local/sbin/runc": FILES / "runc.sh",
            # In place of the kernel's WireGuard, which a namespace can't use. wg-quick finds it by itself.
            "usr/local/sbin/wireguard-go": debian.unpacked("usr/bin/wireguard-go"),
            "etc/apt/sandbox.asc": authority.package_key(),
            "usr/local/share/ca-certificates/sandbox.crt": trusted,
            "etc/ssl/certs/ca-certificates.crt": trusted,
            f"{modules}/modules.builtin": "".join(f"kernel/{name}.ko\n" for name in _MODULES.split()),
            f"{modules}/modules.builtin.modinfo": "",
            f"{modules}/modules.order": "",
        },
    )
    for script in (layer / "usr/local/sbin").iterdir():
        script.chmod(0o755)
    *loader, kmod = debian.command(rootfs / "usr/bin/kmod")
    run(*loader, "--argv0", "depmod", kmod, "--basedir", layer / "usr", platform.release())
    for unit in _MASKED.split():
        link(layer, f"etc/systemd/system/{unit}", "/dev/null")
    networkd = "systemd-networkd.service"
    link(layer, f"etc/systemd/system/multi-user.target.wants/{networkd}", f"/usr/lib/systemd/system/{networkd}")
    debian.give_to_nodes(layer)


def plain() -> list[Path]:
    recipe = [Path(__file__), *sorted(FILES.iterdir()), authority.certificate(), authority.package_key()]
    key = f"node-layers/plain-{cache.digest(platform.release(), *(path.read_bytes() for path in recipe))}"
    return [cache.folder(key, "finishing the nodes' image", _make), debian.system() / "rootfs"]


def hetzner(*, sets_up_late_cards: bool = False) -> list[Path]:
    files = _HETZNER | (_LATE_CARDS if sets_up_late_cards else {})

    def make(layer: Path) -> None:
        write(layer, files)
        debian.give_to_nodes(layer)

    key = f"node-layers/hetzner-{cache.digest(repr(files))}"
    return [cache.folder(key, "adding Hetzner's defaults to the nodes' image", make), *plain()]
