"""Which folder of the cache answers for which address on the sandbox's internet."""

from ..home import Home
from . import apt, images

HOSTS = ("deb.debian.org", "pkgs.k8s.io", "download.docker.com", "registry.k8s.io", "ghcr.io", "registry-1.docker.io")


def publish(home: Home, version: str, *, containerd_2: bool = False) -> None:
    """Adds to what is served: an upgrade needs both versions."""
    sites = {
        str(apt.debian_repository()): "deb.debian.org/debian/",
        str(images.addon_images()): "",
        str(images.kubernetes_images(version)): "",
        str(apt.kubernetes_repository(version)): f"pkgs.k8s.io/core:/stable:/v{version.rpartition('.')[0]}/deb/",
    }
    if containerd_2:
        sites[str(apt.docker_repository())] = "download.docker.com/linux/debian/"
    with home.edit("sites") as served:
        for folder, address in sites.items():
            served.pop(folder, None)  # the newest entry answers first
            served[folder] = address
