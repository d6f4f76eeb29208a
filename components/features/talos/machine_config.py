"""Renders a node's config, as Talos reads it. Nothing here has a side effect."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...config.kubernetes import Kubernetes
from ...kubeadm.certificates import Pair
from . import keys
from .keys import encoded
from .plan import TalosNode

Document = dict[str, Any]
# The kubelet runs in a container that sees little of /var.
_LOCAL_VOLUMES = "/var/lib/local-path"


def registry_logins(kubernetes: Kubernetes) -> Document:
    return {
        host: {"username": registry.username, "password": registry.password.get_secret_value()}
        for host, registry in kubernetes.registries.items()
        if registry.password
    }


def _registries(kubernetes: Kubernetes) -> Document:
    mirrors = {host: {"endpoints": [url]} for host, url in kubernetes.registry_mirrors.items()}
    hosts: Document = {host: {"auth": login} for host, login in registry_logins(kubernetes).items()}
    for host, registry in kubernetes.registries.items():
        if registry.ca_certificate:
            hosts.setdefault(host, {})["tls"] = {"ca": encoded(registry.ca_certificate)}
    return {"mirrors": mirrors, "config": hosts}


def _network(one: TalosNode) -> Document:
    assert one.node.host
    talos, static = one.talos, one.node.host.static_address
    network: Document = {"hostname": one.name, "nameservers": [str(address) for address in talos.nameservers]}
    if static:
        routes = [{"network": "0.0.0.0/0", "gateway": str(talos.gateway)}]
        network["interfaces"] = [{"interface": talos.interface, "addresses": [str(static)], "routes": routes}]
    elif talos.interface:
        network["interfaces"] = [{"interface": talos.interface, "dhcp": True}]
    return network


@dataclass(frozen=True)
class MachineConfig:
    """What a node's config is made of.

    :param labels: Those that its Node has from its first moment.
    :param signer: Talos' CA. Its key gives the tokens, and stays out of the config.
    """

    of: TalosNode
    kubernetes: Kubernetes
    endpoint: str
    cluster_certificate: str
    signer: Pair
    labels: Mapping[str, str]

    @property
    def kubelet_settings(self) -> Document:
        own = {"failCgroupV1": False} if self.kubernetes.allow_cgroup_v1 else {}
        return {**own, **self.kubernetes.kubelet, **self.of.node.pool.kubelet}

    def _kubelet(self, version: str) -> Document:
        # Talos' own `nodeTaints` and `nodeLabels` are written with the kubelet's credential, which may set no taint.
        taints = [taint.as_object() for taint in self.of.node.taints]
        mount = {"source": _LOCAL_VOLUMES, "destination": _LOCAL_VOLUMES, "type": "bind"}
        return {
            "image": f"ghcr.io/siderolabs/kubelet:v{version}",
            "registerWithFQDN": True,  # or a name with dots would lose its end
            "nodeIP": {"validSubnets": [f"{self.of.address}/32"]},
            "extraArgs": {"node-labels": ",".join(f"{key}={value}" for key, value in self.labels.items())},
            # The API servers verify a kubelet's certificate, and Talos would sign its own.
            "extraConfig": {**self.kubelet_settings, "serverTLSBootstrap": True, "registerWithTaints": taints},
            "extraMounts": [{**mount, "options": ["bind", "rshared", "rw"]}],
        }

    def text(self, kubelet_version: str = "") -> str:
        """KubePrism and discovery are off, as the config leaves them out."""
        name, pool, talos, kubernetes = self.of.name, self.of.node.pool, self.of.talos, self.kubernetes
        machine = {
            "type": "worker",
            "token": str(keys.machine_token(self.signer, name)),
            "ca": {"crt": encoded(self.signer.certificate), "key": ""},
            "install": {"disk": talos.install_disk, "image": talos.image, "wipe": False},
            "network": _network(self.of),
            "kubelet": self._kubelet(kubelet_version or str(kubernetes.version)),
            "kernel": {"modules": [{"name": module} for module in pool.kernel_modules]},
            "sysctls": pool.sysctls,
            "registries": _registries(kubernetes),
        }
        cluster = {
            "controlPlane": {"endpoint": self.endpoint},
            "token": str(keys.bootstrap_token(self.signer, name)),
            "ca": {"crt": encoded(self.cluster_certificate), "key": ""},
            "network": {
                "dnsDomain": kubernetes.dns_domain,
                "podSubnets": [str(kubernetes.pod_cidr)],
                "serviceSubnets": [str(kubernetes.service_cidr)],
            },
        }
        return json.dumps({"version": "v1alpha1", "machine": machine, "cluster": cluster}, ensure_ascii=False)
