"""Fits an ingress controller to what stands before it."""

import json
from typing import Any

from ..config import StackConfig
from ..digest import digest
from ..engine.site import IngressFront
from .files import Manifest, daemon_pod, load, only

_CERTIFICATE = "default-certificate"
# With use-forwarded-headers, ingress-nginx's lua_ingress.lua takes this header for the Host, and the balancer passes on
# a client's. `more_clear_input_headers` would not do: in that image it runs after the Lua.
_DROP_FORWARDED_HOST = "server_rewrite_by_lua_block { ngx.req.clear_header('X-Forwarded-Host') }"


def _publish(container: Any, front: IngressFront, *flags: str) -> None:
    """Sets the address in Ingresses' status. It may be an Output, so it is a value of its own."""
    address = front.address if front.public_address is None else front.public_address
    container.setdefault("env", []).append({"name": "STATUS_ADDRESS", "value": address})
    container["args"] += [f"{flag}=$(STATUS_ADDRESS)" for flag in flags]


def _nginx(config: StackConfig, front: IngressFront | None) -> list[Manifest]:
    manifests = load("ingress-nginx")
    container = daemon_pod(manifests)["containers"][0]
    settings = only("ConfigMap", manifests)["data"]
    waits = ("proxy-read-timeout", "proxy-send-timeout", "client-body-timeout")
    settings |= dict.fromkeys(waits, str(config.ingress.timeout))
    if front:
        trust = "use-forwarded-headers" if front.speaks == "http" else "use-proxy-protocol"
        settings |= {trust: "true", "proxy-real-ip-cidr": f"{front.address}/32"}
        if front.speaks == "http":
            settings["http-snippet"] = _DROP_FORWARDED_HOST
        _publish(container, front, "--publish-status-address")
    if config.ingress.default_certificate:
        container["args"].append(f"--default-ssl-certificate=$(POD_NAMESPACE)/{_CERTIFICATE}")
    return manifests


def _traefik(config: StackConfig, front: IngressFront | None) -> list[Manifest]:
    manifests = load("traefik")
    container = daemon_pod(manifests)["containers"][0]
    flags = container["args"]
    waits = [f"entrypoints.{port}.transport.respondingtimeouts.readtimeout" for port in ("http", "https")]
    waits += [f"providers.kubernetesingressnginx.proxy{way}timeout" for way in ("read", "send")]
    flags.extend(f"--{wait}={config.ingress.timeout}" for wait in waits)
    published = ["--providers.kubernetesingressnginx.publishstatusaddress"]
    published += ["--providers.kubernetesingress.ingressendpoint.ip"]
    if config.ingress.gateway_api:
        flags.append("--providers.kubernetesgateway.experimentalchannel=false")  # which turns it on
        published.append("--providers.kubernetesgateway.statusaddress.ip")
    if front:
        trust = "forwardedheaders" if front.speaks == "http" else "proxyprotocol"
        flags.extend(f"--entrypoints.{port}.{trust}.trustedips={front.address}/32" for port in ("http", "https"))
        if front.speaks == "http":
            # Allow lists test the peer by default. The last entry of X-Forwarded-For is the balancer's own.
            flags.append("--providers.kubernetesingressnginx.ipallowliststrategy.depth=1")
            flags.append("--entrypoints.http.http.middlewares=drop-client-headers@file")
        _publish(container, front, *published)
    elif address := config.ingress.virtual_ip:
        flags.extend(f"{flag}={address}" for flag in published)
    if config.ingress.default_certificate:
        files = {"certFile": "/etc/traefik/certificate/tls.crt", "keyFile": "/etc/traefik/certificate/tls.key"}
        tls = {"stores": {"default": {"defaultCertificate": files}}}
        only("ConfigMap", manifests)["data"]["tls.yaml"] = json.dumps({"tls": tls})
    return manifests


def _gateway_api(config: StackConfig) -> list[Manifest]:
    manifests = load("gateway-api")
    if config.ingress.default_certificate:
        listeners = only("Gateway", manifests)["spec"]["listeners"]
        tls = {"certificateRefs": [{"name": _CERTIFICATE}]}
        listeners.append({**listeners[0], "name": "https", "port": 443, "protocol": "HTTPS", "tls": tls})
    return manifests


def ingress(config: StackConfig, front: IngressFront | None) -> list[Manifest]:
    shared = load("ingress")
    controller = _traefik(config, front) if config.ingress.controller == "traefik" else _nginx(config, front)
    if pair := config.ingress.default_certificate:
        metadata = {"name": _CERTIFICATE, "namespace": only("Namespace", shared)["metadata"]["name"]}
        data = {"tls.crt": pair.certificate, "tls.key": pair.key.get_secret_value()}
        secret = {"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls"}
        shared.append({**secret, "metadata": metadata, "stringData": data})
    # New settings or a new certificate roll the pods, whether or not the controller would notice by itself.
    read = [only("ConfigMap", controller)["data"], pair and pair.certificate]
    pod = only("DaemonSet", controller)["spec"]["template"]
    pod["metadata"]["annotations"] = {"keelyard/settings": digest(read)[:12]}
    return shared + (_gateway_api(config) if config.ingress.gateway_api else []) + controller
