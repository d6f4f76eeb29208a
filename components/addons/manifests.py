"""Which add-ons a stack file asks for. Nothing here makes a resource."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from ..config import Node, StackConfig, plan_nodes, sites
from ..config.nodes import may_be_public
from ..digest import digest
from ..engine.site import Endpoint, IngressFront
from ..kubeadm.run import AddonsSummary
from .files import Manifest, daemon_pod, keep_at, load, on_control_planes, only
from .ingress import ingress


def _reaching(api: Endpoint | None, name: str) -> list[Manifest]:
    """Has a DaemonSet call the API at its endpoint, as kube-proxy does.

    These pods start beside kube-proxy. A call to the API's Service before that has its rules would hang for 30 s.
    """
    manifests = load(name)
    if api:
        address = {"KUBERNETES_SERVICE_HOST": api.host, "KUBERNETES_SERVICE_PORT": str(api.port)}
        daemon_pod(manifests)["containers"][0]["env"] += [{"name": key, "value": address[key]} for key in address]
    return manifests


def _flannel(config: StackConfig, api: Endpoint | None) -> list[Manifest]:
    manifests = _reaching(api, "flannel")
    network = {"Network": str(config.kubernetes.pod_cidr), "Backend": {"Type": "vxlan"}}
    only("ConfigMap", manifests)["data"]["net-conf.json"] = json.dumps(network)
    return manifests


def _network_policy(config: StackConfig, api: Endpoint | None) -> list[Manifest]:
    manifests = _reaching(api, "network-policy")
    kubernetes = config.kubernetes
    node_ports = kubernetes.api_server.extra_args.get("service-node-port-range", "30000-32767")
    ranges = [f"--service-cluster-ip-range={kubernetes.service_cidr}", f"--service-node-port-range={node_ports}"]
    daemon_pod(manifests)["containers"][0]["args"] += ranges
    return manifests


def _metrics_ports(config: StackConfig) -> list[Manifest]:
    """Lets the relay serve public addresses only where the file shows one, as each such node has a packet filter."""
    manifests = load("metrics-ports")
    if any(may_be_public(node) for node in plan_nodes(config)):
        (served,) = (one for one in daemon_pod(manifests)["containers"][0]["env"] if one["name"] == "SERVED")
        served["value"] = "0.0.0.0/0"
    return manifests


def _load_balancer(config: StackConfig) -> list[Manifest]:
    manifests = on_control_planes(config, "load-balancer")
    only("IPAddressPool", manifests)["spec"]["addresses"] = list(config.load_balancer.addresses)
    here = (pool for pool in config.pools.values() if config.site_of(pool) == config.founding_site)
    if not any(pool.numbers for pool in here if pool.role == "worker"):
        daemon_pod(manifests)["containers"][0]["args"].append("--ignore-exclude-lb")  # kubeadm labels control planes
    keep_at(config, config.founding_site, only("DaemonSet", manifests))  # no other site could announce an address
    return manifests


def _local_path(config: StackConfig) -> list[Manifest]:
    manifests = on_control_planes(config, "local-path")
    if any(manifest["kind"] == "StorageClass" for _, objects in of_sites(config) for manifest in objects):
        del only("StorageClass", manifests)["metadata"]["annotations"]  # only one class may be the default
    if config.autoscales:  # the joiner gives this label to every node that is not autoscaled
        lasting = {"key": "keelyard/lasting", "values": ["true"]}
        only("StorageClass", manifests)["allowedTopologies"] = [{"matchLabelExpressions": [lasting]}]
    return manifests


def _metrics_server(config: StackConfig) -> list[Manifest]:
    manifests = on_control_planes(config, "metrics-server")
    if config.autoscales:  # or its emptyDir would keep a server for ever
        pod = only("Deployment", manifests)["spec"]["template"]
        pod["metadata"]["annotations"] = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}
    return manifests


class Addon(NamedTuple):
    name: str  # a part of its resources' names, so it can't change
    is_wanted: object
    objects: Callable[[], list[Manifest]]
    crds: str = ""  # their name in pins.yaml


def _wanted(config: StackConfig, front: IngressFront | None, api: Endpoint | None = None) -> list[Addon]:
    kubernetes, addons = config.kubernetes, config.addons
    routes = "gateway-api" if config.ingress.gateway_api else ""
    every = [
        Addon("flannel", kubernetes.cni == "flannel", lambda: _flannel(config, api)),
        Addon("policy", kubernetes.network_policy, lambda: _network_policy(config, api)),
        Addon("ingress", config.ingress.controller != "none", lambda: ingress(config, front), routes),
        Addon("load-balancer", config.load_balancer.addresses, lambda: _load_balancer(config), "metallb"),
        Addon("local-path", addons.local_path, lambda: _local_path(config)),
        Addon("metrics", addons.metrics_server, lambda: _metrics_server(config)),
        Addon("monitoring", kubernetes.expose_metrics, lambda: _metrics_ports(config)),
    ]
    return [addon for addon in every if addon.is_wanted and not config.join]


def of_sites(config: StackConfig) -> Iterator[tuple[str, list[Manifest]]]:
    return (addon for kind in sites.kinds() if kind.is_used(config) for addon in kind.addons(config))


def for_stack(
    config: StackConfig, front: IngressFront | None, api: Endpoint | None = None
) -> Iterator[tuple[str, list[Manifest]]]:
    """Yields each add-on's name and objects. Without `api`, all of them call the API through its Service."""
    yield from ((addon.name, addon.objects()) for addon in _wanted(config, front, api))
    if not config.join:
        yield from of_sites(config)


def storage_classes(config: StackConfig) -> list[str]:
    objects = load("local-path") if config.addons.local_path else []
    objects += [manifest for _, of_site in of_sites(config) for manifest in of_site]
    return [manifest["metadata"]["name"] for manifest in objects if manifest["kind"] == "StorageClass"]


def crds_of(config: StackConfig) -> dict[str, str]:
    """Returns, for each add-on that needs upstream's CRDs, their name in pins.yaml."""
    return {addon.name: addon.crds for addon in _wanted(config, None) if addon.crds}


def first_images(config: StackConfig) -> Callable[[Node], list[str]]:
    """Says what a new node pulls ahead: the images of the network, its policies and, if it serves that, ingress."""
    images: dict[str, list[str]] = {"flannel": [], "policy": [], "ingress": []}
    for addon in _wanted(config, None):
        if addon.name in images:
            pod = daemon_pod(addon.objects())
            images[addon.name] = sorted({part["image"] for part in pod["containers"] + pod.get("initContainers", [])})
    return lambda node: images["flannel"] + images["policy"] + (images["ingress"] if node.serves_ingress else [])


def summary(config: StackConfig, front: IngressFront | None, api: Endpoint) -> AddonsSummary:
    known = front and replace(front, public_address=None)  # an Output has no digest
    return AddonsSummary(digest(dict(for_stack(config, known, api))), first_images(config))
