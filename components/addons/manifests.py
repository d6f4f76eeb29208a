"""Which add-ons a stack file asks for. Nothing here makes a resource."""

import json
from collections.abc import Callable, Iterator

from ..config import Node, StackConfig
from ..machine import IngressFront
from .files import Manifest, load, only
from .ingress import ingress


def _flannel(config: StackConfig) -> list[Manifest]:
    manifests = load("flannel")
    network = {"Network": str(config.kubernetes.pod_cidr), "Backend": {"Type": "vxlan"}}
    only("ConfigMap", manifests)["data"]["net-conf.json"] = json.dumps(network)
    return manifests


def _on_control_planes(config: StackConfig, name: str) -> list[Manifest]:
    """Not a toleration of everything, which would bring the pod back to a node that is draining."""
    manifests = load(name)
    keys = {taint.key for pool in config.pools.values() if pool.role == "control-plane" for taint in pool.taints}
    only("Deployment", manifests)["spec"]["template"]["spec"]["tolerations"] += [
        {"key": key, "operator": "Exists"} for key in sorted(keys)
    ]
    return manifests


def for_stack(config: StackConfig, front: IngressFront | None) -> Iterator[tuple[str, list[Manifest]]]:
    """Each add-on's name and objects."""
    if config.join:
        return
    yield "flannel", _flannel(config)
    if config.ingress.controller != "none":
        yield "ingress", ingress(config, front)
    if config.addons.cloud_controller:
        yield "cloud-controller", _on_control_planes(config, "hetzner-cloud-controller")
    if config.addons.csi:
        manifests = _on_control_planes(config, "hetzner-csi")
        # The driver stops on a host that another stack brought, if that is no cloud server.
        only("DaemonSet", manifests)["spec"]["template"]["spec"]["nodeSelector"] = {"keelyard/stack": config.name}
        yield "csi", manifests
    if config.addons.local_path:
        manifests = _on_control_planes(config, "local-path")
        if config.addons.csi:
            del only("StorageClass", manifests)["metadata"]["annotations"]  # only one class may be the default
        yield "local-path", manifests
    if config.addons.metrics_server:
        yield "metrics", _on_control_planes(config, "metrics-server")


def first_images(config: StackConfig) -> Callable[[Node], list[str]]:
    """What a node pulls as soon as it has joined: the images of the network and, if it serves ingress, of that."""
    images: dict[str, list[str]] = {"flannel": [], "ingress": []}
    for addon, manifests in for_stack(config, None):
        if addon in images:
            pod = only("DaemonSet", manifests)["spec"]["template"]["spec"]
            images[addon] = sorted({part["image"] for part in pod["containers"] + pod.get("initContainers", [])})
    return lambda node: images["flannel"] + (images["ingress"] if node.serves_ingress else [])
