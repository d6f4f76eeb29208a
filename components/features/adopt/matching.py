"""The settings that describe the cluster as it is."""

from collections.abc import Iterator
from ipaddress import IPv4Network
from typing import Any, NamedTuple

from cryptography import x509

from ...config import StackConfig
from ...config.kubernetes import OWN_KUBELET_SETTINGS
from ...config.pools import CONTROL_PLANE_TAINT, Taint
from .facts import Found, Host, Json
from .refusals import COMPONENTS, TAKEN_OVER

_RESOLVERS = ("/etc/resolv.conf", "/run/systemd/resolve/resolv.conf")


class Setting(NamedTuple):
    path: tuple[str, ...]
    in_file: Any
    in_cluster: Any  # None if it should not be in the file


def _names(found: Found, endpoint: str) -> list[str]:
    """Those in any API server's certificate that kubeadm would not put there by itself."""
    networking, names = found.settings["networking"], set(found.block("apiServer").get("certSANs", ()))
    usual = {"kubernetes", "kubernetes.default", "kubernetes.default.svc", endpoint}
    usual |= {f"kubernetes.default.svc.{networking['dnsDomain']}", str(_services(found)[1])}
    for host in (host for host in found.hosts if host.is_control_plane):
        certificate = x509.load_pem_x509_certificate(host.facts["pki/apiserver.crt"].encode())
        listed = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        names |= {str(name.value) for name in listed} - {host.name, found.address(host)}
    return sorted(names - usual)


def _services(found: Found) -> IPv4Network:
    ranges = found.settings["networking"]["serviceSubnet"].split(",")
    return IPv4Network(next((cidr for cidr in ranges if ":" not in cidr), "10.96.0.0/12"))


def _own_image(found: Found, role: str) -> str:
    """Of the DaemonSet that was made from Keelyard's own manifest."""
    own = (one for one in found.daemon_sets if one["metadata"].get("labels", {}).get("keelyard/role") == role)
    return next((one["spec"]["template"]["spec"]["containers"][0]["image"] for one in own), "")


def _runs_pods_beside_workers(found: Found) -> bool:
    """Tells whether a control plane lacks the taint that Keelyard would give it."""
    control_planes = [host for host in found.hosts if host.is_control_plane and host.name in found.nodes]
    taints = (found.nodes[host.name]["spec"].get("taints", ()) for host in control_planes)
    is_open = any(all(taint["key"] != CONTROL_PLANE_TAINT.key for taint in listed) for listed in taints)
    return is_open and any(not host.is_control_plane for host in found.hosts)


def _of_cluster(config: StackConfig, found: Found) -> Iterator[tuple[str, Any, Any]]:
    kubernetes, settings, networking = config.kubernetes, found.settings, found.settings["networking"]
    runtime = (
        found.nodes.get(found.source.name, {}).get("status", {}).get("nodeInfo", {}).get("containerRuntimeVersion", "")
    )
    host, _, port = settings.get("controlPlaneEndpoint", "").partition(":")
    ingress, api = _own_image(found, "ingress"), kubernetes.api_server
    yield "kubernetes.version", str(kubernetes.version), settings["kubernetesVersion"].removeprefix("v")
    yield "kubernetes.runtime", kubernetes.runtime, "cri-o" if runtime.startswith("cri-o") else "containerd"
    yield "kubernetes.cni", kubernetes.cni, "flannel" if _own_image(found, "network") else "none"
    if _own_image(found, "network"):
        yield "kubernetes.networkPolicy", kubernetes.network_policy, bool(_own_image(found, "network-policy"))
    if kubernetes.schedule_on_control_planes is None and _runs_pods_beside_workers(found):
        yield "kubernetes.scheduleOnControlPlanes", None, True
    yield "kubernetes.podCidr", str(kubernetes.pod_cidr), networking.get("podSubnet")
    yield "kubernetes.serviceCidr", str(kubernetes.service_cidr), networking["serviceSubnet"]
    yield "kubernetes.dnsDomain", kubernetes.dns_domain, networking["dnsDomain"]
    yield (
        "ingress.controller",
        config.ingress.controller,
        "traefik" if "traefik" in ingress else "nginx" if ingress else "none",
    )
    if host:
        yield "apiEndpoint.virtualIp", config.api_endpoint.virtual_ip, None
        yield "apiEndpoint.host", config.api_endpoint.host, host
        yield "apiEndpoint.port", config.api_endpoint.port, int(port or 6443)
    yield "kubernetes.apiServer.extraSans", sorted({*api.extra_sans} - {host}), _names(found, host)
    policy = found.source.document("audit") if "audit" in found.source.facts else None
    yield "kubernetes.apiServer.auditPolicy", api.audit_policy, policy
    # Their flags come as extraArgs.
    yield "kubernetes.apiServer.oidc", api.oidc, None
    yield "kubernetes.apiServer.admissionPlugins", api.admission_plugins, None
    blocks = (api, kubernetes.controller_manager, kubernetes.scheduler, kubernetes.etcd)
    for component, block in zip(COMPONENTS, blocks, strict=True):
        flags = {
            name: value for name, value in found.flags(component).items() if name not in TAKEN_OVER or value == "-"
        }
        yield f"kubernetes.{component}.extraArgs", block.extra_args, flags


def _kubelet(found: Found, host: Host) -> Json:
    """What its config.yaml has beyond kubeadm's defaults. An older kubeadm may have left zeros that this one lacks."""
    usual = host.document("defaults") | {"clusterDNS": [str(_services(found)[10])]}
    usual |= {"clusterDomain": found.settings["networking"]["dnsDomain"]}
    return {
        key: value
        for key, value in host.document("kubelet").items()
        if key not in (*OWN_KUBELET_SETTINGS, "logging")
        and value != usual.get(key)
        and not (key == "resolvConf" and value in _RESOLVERS)
        and value not in ("0s", "", {})
    }


def _taints(found: Found, host: Host) -> list[str]:
    own = ("node.kubernetes.io/", "node-role.kubernetes.io/control-plane")
    listed = found.nodes[host.name]["spec"].get("taints", ())
    return sorted(str(Taint(t["key"], t.get("value", ""), t["effect"])) for t in listed if not t["key"].startswith(own))


def settings(config: StackConfig, found: Found) -> Iterator[Setting]:
    """Where a pool's hosts differ from each other, one path comes with several values."""
    yield from (Setting(tuple(path.split(".")), *values) for path, *values in _of_cluster(config, found))
    hosts = [host for host in found.hosts if host.name in found.nodes]
    kubelets = [_kubelet(found, host) for host in hosts]
    wanted = [{**config.kubernetes.kubelet, **host.node.pool.kubelet} for host in hosts]
    first = kubelets[0] if kubelets else {}
    shared = {key: value for key, value in first.items() if all(one.get(key) == value for one in kubelets)}
    if wanted != kubelets:
        yield Setting(("kubernetes", "kubelet"), config.kubernetes.kubelet, shared)
    for host, kubelet in zip(hosts, kubelets, strict=True):
        node, pool = host.node, ("pools", host.node.pool_name)
        yield Setting((*pool, "hosts", node.number, "nodeName"), node.name, host.name)
        yield Setting((*pool, "hosts", node.number, "address"), node.address, found.address(host))
        yield Setting((*pool, "taints"), sorted(map(str, node.pool.taints)), _taints(found, host))
        if host.facts.get("package") != "installed installed ":
            yield Setting((*pool, "prepared"), node.pool.prepared, True)
        if wanted != kubelets:
            yield Setting((*pool, "kubelet"), node.pool.kubelet, {k: v for k, v in kubelet.items() if k not in shared})
