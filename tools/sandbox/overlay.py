"""The few settings that the sandbox lays over a stack file. Each is one that a user might need too."""

import re
from collections.abc import Iterator
from pathlib import Path

from .api import hetzner, proxmox
from .errors import SandboxError
from .home import Home
from .internet import authority, s3
from .lan import hosts
from .stackfile import StackFile
from .talos import machine as talos

_Setting = tuple[tuple[str, ...], object]


def _kubernetes(home: Home, file: StackFile) -> Iterator[_Setting]:
    if not home.has_nodes:
        return
    for key in ("keyFingerprint", "dockerKeyFingerprint"):
        yield ("kubernetes", "packages", key), authority.package_key_fingerprint()
    if file.has("kubernetes", "packages", "repository"):
        yield ("kubernetes", "packages", "repository"), "https://pkgs.k8s.io"
    minor = re.search(r"1\.(\d+)", file.scalar("kubernetes", "version"))
    if minor and int(minor[1]) >= 35 and not Path("/sys/fs/cgroup/cgroup.controllers").exists():
        yield ("kubernetes", "allowCgroupV1"), True
    # Nodes see this machine's disk, where the kubelet's default of 15% may be more than is ever free.
    yield ("kubernetes", "kubelet", "evictionHard"), {"nodefs.available": "1Gi", "imagefs.available": "1Gi"}
    if len(Path("/proc/swaps").read_text().splitlines()) > 1:
        yield ("kubernetes", "kubelet", "failSwapOn"), False


def _hetzner(home: Home, file: StackFile) -> Iterator[_Setting]:
    if file.scalar("hetzner", "gateways") == "2" and not file.scalar("hetzner", "failoverToken"):
        yield ("hetzner", "failoverToken"), hetzner.SECOND_TOKEN


def _proxmox(home: Home, file: StackFile) -> Iterator[_Setting]:
    if not file.has("proxmox"):
        return
    yield ("proxmox", "endpoint"), f"https://127.0.0.1:{home.read('api')['proxmox']}"
    yield ("proxmox", "apiToken"), proxmox.TOKEN
    if file.scalar("proxmox", "insecure").lower() not in ("true", "yes", "on", "1"):
        yield ("proxmox", "caCertificate"), authority.certificate().read_text()


def _hosts(home: Home, file: StackFile) -> Iterator[_Setting]:
    listed = [("pools", pool, "hosts", key) for pool in file.keys("pools") for key in file.keys("pools", pool, "hosts")]
    if listed:
        yield ("ssh", "privateKey"), hosts.given_key(home).read_text()
    for path in (*listed, *((*host, "jump") for host in listed)):
        if file.has(*path, "hostKey"):
            yield (
                (*path, "hostKey"),
                hosts.key(home, file.scalar(*path, "address").lower()).with_suffix(".pub").read_text().strip(),
            )
    for path in (path for path in listed if file.has(*path, "certFingerprint")):
        yield (*path, "certFingerprint"), talos.fingerprint(home, file.scalar(*path, "address"))


def _backups(home: Home, file: StackFile) -> Iterator[_Setting]:
    if file.has("backup", "s3"):
        # With a password the program itself calls the bucket, and without nodes it has this machine's network.
        on_loopback = file.has("backup", "password") and not home.has_nodes
        endpoint = home.read("s3").get("endpoint", "http://127.0.0.1:9") if on_loopback else s3.ENDPOINT
        for key, value in (("endpoint", endpoint), ("accessKey", s3.ACCESS_KEY), ("secretKey", s3.SECRET_KEY)):
            yield ("backup", "s3", key), value


def _parent(home: Home, file: StackFile) -> Iterator[_Setting]:
    if named := file.scalar("join", "stack"):
        name = named.rpartition("/")[2]
        stacks = {file.stem: file.parent.name for file in home.path.glob("backend/.pulumi/stacks/*/*.json")}
        name = name if name in stacks else home.read("workspace").get("founded", name)
        yield ("join", "stack"), f"organization/{stacks.get(name, 'keelyard')}/{name}"


def apply(home: Home, file: StackFile) -> list[str]:
    """Returns the paths that it set."""
    file.remove("hcloud:token")
    file.remove("hcloud:endpoint")
    changed = ["HCLOUD_TOKEN", "HCLOUD_ENDPOINT"] if file.has("hetzner") else []
    for source in (_kubernetes, _hetzner, _proxmox, _hosts, _backups, _parent):
        for path, value in list(source(home, file)):
            file.set(*path, to=value)
            changed.append(".".join(path))
    for secure in file.secure_paths():
        named = ".".join(map(str, secure))
        raise SandboxError(f"{named} is encrypted for another stack. Give a test value in plain text, or remove it.")
    return changed
