"""What the sandbox needs from the machine that it runs on."""

import os
import platform
import shutil
from pathlib import Path

from .. import cache
from ..errors import SandboxError
from ..shell import run

# None of these packages starts a service.
_PACKAGES = {
    "apt-ftparchive": "apt-utils",
    "curl": "curl",
    "gcc": "gcc libc6-dev",
    "gpg": "gpg",
    "gpg-agent": "gpg-agent",
    "ip": "iproute2",
    "mmdebstrap": "mmdebstrap",
    "nft": "nftables",
    "nsenter": "util-linux",
    "runc": "runc",
    "ssh": "openssh-client",
}
_DEBIAN_KEYS = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


def require_root() -> None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise SandboxError("nodes run only on x86-64 Linux. Use a Linux virtual machine.")
    if os.geteuid():
        raise SandboxError("nodes need root, to make namespaces. Run the command with sudo.")


def install_missing() -> None:
    missing = [name for program, names in _PACKAGES.items() if not shutil.which(program) for name in names.split()]
    if not _DEBIAN_KEYS.exists():
        missing.append("debian-archive-keyring")
    if not missing:
        return
    if not shutil.which("apt-get"):
        raise SandboxError(f"install your system's packages for {', '.join(missing)}, then run this again.")
    with cache.progress(f"installing {' '.join(missing)}"):
        run("apt-get", "update", check=False)  # one stale repository must not stop the rest
        env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        run("apt-get", "install", "--yes", "--no-install-recommends", *missing, env=env)
