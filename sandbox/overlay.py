"""The few settings that the sandbox lays over a stack file. Each is one that a user might need too."""

import re
from collections.abc import Iterator
from pathlib import Path

from .errors import SandboxError
from .home import Home
from .internet import authority
from .stackfile import StackFile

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
    if len(Path("/proc/swaps").read_text().splitlines()) > 1:
        yield ("kubernetes", "kubelet", "failSwapOn"), False


def apply(home: Home, file: StackFile) -> list[str]:
    """Returns the paths that it set."""
    file.remove("hcloud:token")
    file.remove("hcloud:endpoint")
    changed = ["HCLOUD_TOKEN", "HCLOUD_ENDPOINT"] if file.has("hetzner") else []
    for source in (_kubernetes,):
        for path, value in list(source(home, file)):
            file.set(*path, to=value)
            changed.append(".".join(path))
    for path in file.secure_paths():
        raise SandboxError(
            f"{'.'.join(path)} is encrypted for another stack. Give a test value in plain text, or remove it."
        )
    return changed
