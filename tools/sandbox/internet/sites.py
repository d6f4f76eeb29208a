"""Which folder of the cache answers for which address on the sandbox's internet."""

import os
import shutil
from pathlib import Path

from ..home import Home
from ..product import config, pins, runtime
from ..tools import debian, go, kubernetes
from . import apt, images, optional_images

_KUBELETS = "ghcr.io/siderolabs/kubelet/"  # Talos' stand-in takes the program itself, and no image
_MODULES = {"gateway-api": "sigs.k8s.io/gateway-api", "metallb": "go.universe.tf/metallb"}


def crd_source(name: str) -> Path:
    """A Go module holds its repository's files."""
    return go.source(_MODULES[name], pins.PINS.crds[name].tag)


def _needed_crds(stack: config.StackConfig) -> list[str]:
    needs = {"gateway-api": stack.ingress.gateway_api, "metallb": stack.load_balancer.addresses}
    return [name for name, is_needed in needs.items() if is_needed]


def cache_crds(stack: config.StackConfig) -> None:
    """Fills Keelyard's own cache. Without nodes there is no internet to stand in, and a run would ask GitHub."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "keelyard/crds"
    for name in _needed_crds(stack):
        crds = pins.PINS.crds[name]
        for file, sha256 in crds.files.items():
            if not (folder / sha256).exists():
                folder.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(crd_source(name) / crds.folder / file, folder / sha256)


def publish(home: Home, stack: config.StackConfig) -> None:
    """Adds what the stack needs to what is served. An upgrade needs both versions."""
    version, addons = str(stack.kubernetes.version), stack.addons
    packages = [package for pool in stack.pools.values() for package in pool.packages]
    if stack.backup.volumes:
        packages.append("rclone")
    has_talos = any(pool.talos for pool in stack.pools.values())
    if has_talos or stack.allow_join or stack.join:  # a control plane reads the lists before the other stack comes
        packages += debian.GRPC.split()
    sites = {
        str(apt.debian_repository(packages)): "deb.debian.org/debian/",
        str(images.addon_images()): "",
        str(images.kubernetes_images(version)): "",
        str(apt.kubernetes_repository(version)): f"pkgs.k8s.io/core:/stable:/v{version.rpartition('.')[0]}/deb/",
    }
    for wanted, image in (
        (addons.metrics_server, optional_images.metrics_server_image),
        (addons.local_path, optional_images.local_path_image),
        (stack.backup.volumes, optional_images.restic_image),
        (addons.csi or addons.cloud_controller, optional_images.hetzner_images),
        (stack.kubernetes.network_policy, optional_images.kube_router_image),
        (stack.kubernetes.expose_metrics, optional_images.haproxy_image),
        (stack.load_balancer.addresses, optional_images.metallb_images),
    ):
        if wanted:
            sites[str(image())] = ""
    if has_talos:
        sites[str(kubernetes.binary(version, "kubelet").parent)] = f"{_KUBELETS}v{version}/"
    for name in _needed_crds(stack):
        crds = pins.PINS.crds[name]
        sites[str(crd_source(name))] = f"raw.githubusercontent.com/{crds.project}/{crds.tag}/"
    # The patches of etcd that an upgrade passes through are built only when a test or a user comes to one.
    minor = stack.kubernetes.version.minor + stack.maintenance.bridge_etcd
    for arrives_with, etcd in ((34, "3.6"), (37, "3.7")):
        older = f"pkgs.k8s.io/core:/stable:/v1.{arrives_with - 1}/deb/"
        if minor == arrives_with and older in (*home.read("sites").values(), *sites.values()):
            sites[str(images.etcd_image(pins.PINS.etcd_floors[etcd]))] = ""
    if runtime.containerd_source(stack.kubernetes) == "docker":
        sites[str(apt.docker_repository())] = "download.docker.com/linux/debian/"
    with home.edit("sites") as served:
        for folder, address in sites.items():
            served.pop(folder, None)  # the newest entry answers first
            served[folder] = address
