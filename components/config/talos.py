"""A pool's `talos` block. What must hold between it and other settings is in features/talos/plan.py."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator

from .addresses import Address
from .block import Block
from .errors import show
from .values import Many, Text, like

# The minors of Kubernetes that each minor of Talos takes (siderolabs/talos: pkg/machinery/compatibility).
KUBERNETES_MINORS = {12: range(30, 36), 13: range(31, 37), 14: range(32, 38)}
# The Image Factory's name for Talos with no extension. From 1.14 there is no other official installer.
_PLAIN_INSTALLER = "factory.talos.dev/metal-installer/376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba"


def _version(value: Any) -> str:
    found = re.fullmatch(r"v?(1\.(\d{1,3})\.(?:0|[1-9]\d{0,2}))", str(value).strip().lower(), re.ASCII)
    if not found or found[2] not in map(str, KUBERNETES_MINORS):
        known = f"1.{min(KUBERNETES_MINORS)} to 1.{max(KUBERNETES_MINORS)}"
        raise ValueError(f"{show(value)} is no release of Talos from {known}. Give three numbers, as in 1.12.6")
    return found[1]


_Disk = Annotated[str, like(r"/dev(/\w[\w:.+-]*)+", "a disk's path, such as /dev/nvme0n1")]
_Image = Annotated[
    str,
    like(
        r"[a-z0-9][-a-z0-9.]*(:\d+)?(/[a-z0-9][-a-z0-9._]*)+",
        "an image without its tag, such as factory.talos.dev/metal-installer/ID. The tag comes from `version`",
    ),
]
CertFingerprint = Annotated[str, like(r"[A-Za-z0-9+/]{43}=", "a fingerprint as Talos' console shows it, ending in =")]


class Talos(Block):
    version: Annotated[str, BeforeValidator(_version)]
    """The exact release of Talos, such as 1.12.6. Editing it drains and upgrades each node."""
    install_disk: _Disk
    """The disk that Talos is installed to, such as `/dev/nvme0n1`. **It is erased.** It can't change."""
    installer_image: _Image | None = None
    """An installer with your extensions, without its tag. Editing it drains and upgrades each node."""
    interface: Annotated[str, like(r"\w[\w.-]{0,14}", "an interface's name, such as eno1")] | None = None
    """The network card that gets a host's `staticAddress`. Without it, every card uses DHCP."""
    gateway: Address | None = None
    """The router, for hosts with a `staticAddress`."""
    nameservers: Many[Address] = ()
    """Resolvers. By default those from DHCP, or else Talos' own choice of public ones."""
    unlisted: Many[Text] = ()
    """Kernel modules and sysctls that Keelyard doesn't know, and should not refuse."""

    @property
    def minor(self) -> int:
        return int(self.version.split(".")[1])

    @property
    def image(self) -> str:
        return f"{self.installer_image or _PLAIN_INSTALLER}:v{self.version}"
