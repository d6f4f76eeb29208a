"""Reads the add-ons' YAML, and fits it to a stack file. Nothing here makes a resource."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from ..config import StackConfig
from ..machine import IngressFront

Manifest = dict[str, Any]

_FOLDER = Path(__file__).parents[2] / "manifests"
_DEFAULT_CERTIFICATE = "default-certificate"


def load(name: str) -> list[Manifest]:
    return list(yaml.load_all((_FOLDER / f"{name}.yaml").read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)))


def only(kind: str, manifests: list[Manifest]) -> Manifest:
    (found,) = (manifest for manifest in manifests if manifest["kind"] == kind)
    return found


def _flannel(config: StackConfig) -> list[Manifest]:
    manifests = load("flannel")
    network = {"Network": str(config.kubernetes.pod_cidr), "Backend": {"Type": "vxlan"}}
    only("ConfigMap", manifests)["data"]["net-conf.json"] = json.dumps(network)
    return manifests


def _nginx(config: StackConfig, front: IngressFront | None) -> list[Manifest]:
    manifests = load("ingress-nginx")
    pod = only("DaemonSet", manifests)["spec"]["template"]
    if front:
        trust = "use-forwarded-headers" if front.speaks == "http" else "use-proxy-protocol"
        only("ConfigMap", manifests)["data"] |= {trust: "true", "proxy-real-ip-cidr": f"{front.address}/32"}
        pod["metadata"]["annotations"] = {"keelyard/front": front.speaks}
    if config.ingress.default_certificate:
        pod["spec"]["containers"][0]["args"].append(
            f"--default-ssl-certificate=$(POD_NAMESPACE)/{_DEFAULT_CERTIFICATE}"
        )
    return manifests


def _ingress(config: StackConfig, front: IngressFront | None) -> list[Manifest]:
    manifests = load("ingress")
    if pair := config.ingress.default_certificate:
        metadata = {"name": _DEFAULT_CERTIFICATE, "namespace": only("Namespace", manifests)["metadata"]["name"]}
        data = {"tls.crt": pair.certificate, "tls.key": pair.key.get_secret_value()}
        manifests.append(
            {
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": metadata,
                "type": "kubernetes.io/tls",
                "stringData": data,
            }
        )
    return manifests + _nginx(config, front)


def for_stack(config: StackConfig, front: IngressFront | None) -> Iterator[tuple[str, list[Manifest]]]:
    """Each add-on's name and objects."""
    if config.join:
        return
    yield "flannel", _flannel(config)
    if config.ingress.controller != "none":
        yield "ingress", _ingress(config, front)
