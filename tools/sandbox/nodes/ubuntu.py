"""A layer in the manner of Ubuntu 26.04, whose own archive is not needed: Debian's builds of its Rust tools.

The image below already sets up its network with netplan.
"""

import shutil
import tempfile
from pathlib import Path

from .. import cache
from ..shell import run
from ..tools import debian
from .image import link, write

_KEPT_FROM_GNU = {"cp", "mv", "rm"}  # as in Ubuntu 26.04
_RELEASE = 'PRETTY_NAME="Like Ubuntu 26.04"\nID=ubuntu\nID_LIKE=debian\nVERSION_ID="26.04"\nVERSION_CODENAME=resolute\n'


def _make(layer: Path) -> None:
    gnu = debian.system() / "rootfs"
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch) / "tree"
        packages = "--include=rust-coreutils,sudo-rs"
        run(
            "unshare",
            "--mount",
            "mmdebstrap",
            "--mode=root",
            "--variant=extract",
            packages,
            "trixie",
            tree,
            debian.mirror(),
        )
        write(layer, {"usr/bin/coreutils": tree / "usr/bin/coreutils", "usr/lib/os-release": _RELEASE})
        shutil.copy(tree / "usr/lib/cargo/bin/sudo", layer / "usr/bin/sudo")
        tools = {path.name for path in (tree / "usr/lib/cargo/bin/coreutils").iterdir()}
    (layer / "usr/bin/sudo").chmod(0o4755)
    listed = (gnu / "var/lib/dpkg/info/coreutils.list").read_text().split()
    for name in (tools - _KEPT_FROM_GNU) & {Path(path).name for path in listed if path.startswith("/usr/bin/")}:
        link(layer, f"usr/bin/{name}", "coreutils")
    debian.give_to_nodes(layer)


def layer() -> Path:
    key = f"node-layers/ubuntu-{cache.digest(Path(__file__).read_bytes(), debian.system().name)}"
    return cache.folder(key, "making an image like Ubuntu's (about 20 s, once)", _make)


def is_named_by(image: str) -> bool:
    """Earlier Ubuntus have GNU's tools, as Debian has."""
    return image.startswith("ubuntu-") and image >= "ubuntu-25.10"
