"""Finds what is wrong with a Talos pool in the stack file alone. `talosctl validate` lets all of this through."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pydantic.alias_generators import to_camel

from ...config import Node, Problem, StackConfig, kubelet
from ...config.addresses import is_address
from ...config.errors import misspelt
from ...config.nodes import has_public_address
from ...config.pools import Pool
from ...config.talos import KUBERNETES_MINORS, Talos

_NOT_ON_TALOS = {
    "packages": "Talos has no packages. Put its extensions in talos.installerImage",
    "prepared": "Talos brings its own kubelet and runtime. Remove it",
    "ingress": "a Talos node can't hold the virtual address, so it serves no ingress. Remove it",
}
_FOR_SSH = {"port", "user", "host_key", "jump"}
_FOR_TALOS = {"static_address", "cert_fingerprint"}
# Talos refuses or overwrites the first line (siderolabs/talos: pkg/machinery/kubelet), and Keelyard needs the second.
_OWN_KUBELET_FIELDS = """
    authentication authorization cgroupRoot kubeletCgroups port protectKernelDefaults resolvConf rotateCertificates
    seccompDefault staticPodURL systemCgroups
    registerNode registerWithTaints serverTLSBootstrap tlsCertFile tlsPrivateKeyFile
"""
# Talos reads the kubelet's settings itself, and starts no kubelet if one is newer than it.
_FIELDS_SINCE_MINOR = {"memoryReservationPolicy": 13, "tlsCurvePreferences": 13, "defaultPodSysctls": 14}
_OF_AN_INTERFACE = re.compile(r"^(net\.\w+\.(?:conf|neigh))\.[^.]+\.")


@cache
def _known(kind: str) -> list[str]:
    """Reads a list of names. A line that ends in a dot is the start of the names below it."""
    names, start = list[str](), ""
    for line in Path(__file__).with_name(f"{kind}.txt").read_text().splitlines():
        if line.endswith(".") and not line.startswith("#"):
            start = line
        elif not line.startswith("#"):
            names += (start + word for word in line.split())
    return names


def _unknown_name(path: str, typed: str, name: str, kind: str, remedy: str) -> Iterator[Problem]:
    if name not in _known(kind):
        guess = misspelt(name, _known(kind))
        found = f"{typed} is not among the {kind} that Keelyard knows on Talos"
        advice = f"Did you mean {guess}?" if guess else remedy
        yield Problem(path, f"{found}. {advice} If it is right, list it in talos.unlisted")


def _kernel(path: str, pool: Pool, talos: Talos) -> Iterator[Problem]:
    for module in (module for module in pool.kernel_modules if module not in talos.unlisted):
        remedy = "One that is built in, or that drives a device, needs no entry."
        yield from _unknown_name(f"{path}.kernelModules", module, module.replace("-", "_"), "modules", remedy)
    for key in (key for key in pool.sysctls if key not in talos.unlisted):
        usual = _OF_AN_INTERFACE.sub(r"\1.default.", key)
        yield from _unknown_name(f"{path}.sysctls", key, usual, "sysctls", "Check its name.")


def _kubelet(config: StackConfig, path: str, pool: Pool, talos: Talos) -> Iterator[Problem]:
    for where, settings in (("kubernetes", config.kubernetes.kubelet), (path, pool.kubelet)):
        remedy = "Remove it" if where == path else "Move it to the other pools' `kubelet`"
        for key, value in settings.items():
            field = f"{where}.kubelet.{key}"
            if key in _OWN_KUBELET_FIELDS.split():
                yield Problem(field, f"can't be set on the Talos nodes of {path}. {remedy}")
            elif talos.minor < _FIELDS_SINCE_MINOR.get(key, 0) or any(kubelet.unknown({key: value}, where, ())):
                yield Problem(field, f"is unknown to Talos {talos.version}, which would start no kubelet. {remedy}")


def _address(node: Node, talos: Talos) -> Iterator[Problem]:
    assert node.host
    pool, static = f"pools.{node.pool_name}.talos", node.host.static_address
    if not is_address(node.host.address):
        yield Problem(f"{node.path}.address", "is a name, and a Talos node's certificates need its address. Give that")
    if not static:
        return
    if static.network.prefixlen == 32:
        yield Problem(f"{node.path}.staticAddress", f"has no prefix length. Write it as {static.ip}/24")
    elif talos.gateway and talos.gateway not in static.network:
        yield Problem(f"{pool}.gateway", f"{talos.gateway} is outside {static.network}, the network of {node.path}")
    for key in (key for key in ("interface", "gateway") if not getattr(talos, key)):
        yield Problem(f"{pool}.{key}", f"is missing, and {node.path} has a staticAddress. Add it")


def _pool(config: StackConfig, path: str, pool: Pool, talos: Talos) -> Iterator[Problem]:
    if pool.role == "control-plane":
        why = "it would need every CA's key, bring its own CoreDNS and kube-proxy, and have no SSH for backups"
        yield Problem(f"{path}.role", f"Talos can only be a worker here: as a control plane {why}. Use `worker`")
    if pool.hosts is None:
        yield Problem(f"{path}.talos", "is only for machines that exist, booted from Talos' image. List `hosts`")
    for field in (field for field in _NOT_ON_TALOS if getattr(pool, field)):
        yield Problem(f"{path}.{field}", _NOT_ON_TALOS[field])
    version, minors = config.kubernetes.version, KUBERNETES_MINORS[talos.minor]
    if version.minor not in minors:
        fitting = [minor for minor, taken in KUBERNETES_MINORS.items() if version.minor in taken]
        remedy = f"Use Talos 1.{fitting[0]}" if fitting else "No Talos that Keelyard knows takes it yet"
        found = f"{talos.version} takes Kubernetes 1.{minors[0]} to 1.{minors[-1]}, and not {version}"
        yield Problem(f"{path}.talos.version", f"{found}. {remedy}")
    yield from _kernel(path, pool, talos)
    yield from _kubelet(config, path, pool, talos)


def _host(node: Node) -> Iterator[Problem]:
    assert node.host
    talos = node.pool.talos
    for field in sorted(node.host.model_fields_set & (_FOR_SSH if talos else _FOR_TALOS)):
        found = "is for SSH, which Talos doesn't have" if talos else "is only for a pool with a `talos` block"
        yield Problem(f"{node.path}.{to_camel(field)}", f"{found}. Remove it")
    if talos:
        yield from _address(node, talos)


def needs_tunnels(config: StackConfig, nodes: list[Node]) -> str:
    """Says why the nodes of this file are not all on one private network, or returns nothing."""
    if config.remote_sites or (config.join and config.join.site):
        return "the cluster has several sites"
    if config.cloud_site:
        return f"the cluster is at {config.cloud_site.title()}"
    public = (f"{node.name} has a public address" for node in nodes if has_public_address(node))
    return next(public, "")


def no_tunnels(node: Node, why: str) -> Problem:
    found = f"{node.name} runs Talos, which Keelyard gives no tunnels and no packet filter, and {why}"
    return Problem(node.path, f"{found}. Talos nodes need a cluster on one private network")


def of_file(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    for name, pool in config.pools.items():
        if pool.talos:
            yield from _pool(config, f"pools.{name}", pool, pool.talos)
    for node in (node for node in nodes if node.host):
        yield from _host(node)
        if node.pool.talos and (why := needs_tunnels(config, nodes)):
            yield no_tunnels(node, why)
