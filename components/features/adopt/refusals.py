"""What a cluster may have that Keelyard can't keep."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from ...config import Problem
from ...config.kubernetes import OWN_ARGUMENTS
from ...kubeadm.settings import CONFIG
from .facts import Found, Host, Json

COMPONENTS = ("apiServer", "controllerManager", "scheduler", "etcd")
AUTHORITIES = ("ca", "front-proxy-ca", "etcd/ca")
TAKEN_OVER = ("encryption-provider-config", "audit-policy-file", "audit-log-path")  # their files get other paths
_EDIT = "in the ConfigMap kube-system/kubeadm-config"
_USUAL = {
    "certificatesDir": "/etc/kubernetes/pki",
    "imageRepository": "registry.k8s.io",
    "certificateValidityPeriod": "8760h0m0s",
    "dataDir": "/var/lib/etcd",
}
# These are kept, or matter only when a CA is made.
_KNOWN = """
    apiVersion kind clusterName kubernetesVersion controlPlaneEndpoint networking encryptionAlgorithm
    caCertificateValidityPeriod extraArgs certSANs extraVolumes
"""
# kubeadm mounts whichever of these folders the host has at the time.
_TRUST_STORES = ("ca-certs", "etc-ca-certificates", "etc-pki", "usr-local-share-ca", "usr-share-ca")


def _cannot_keep(what: str, remedy: str = "") -> Problem:
    return Problem("adopt", f"Keelyard can't keep {what}. {remedy or f'Remove it {_EDIT} and from the control planes'}")


def _shape(found: Found) -> Iterator[Problem]:
    settings, anew = found.settings, "Make a new cluster, and move the workloads"
    if settings.get("etcd", {}).get("external"):
        yield _cannot_keep("an external etcd", anew)
    for host in (host for host in found.hosts if host.is_control_plane):
        keys = [f"pki/{name}.key" for name in AUTHORITIES if f"pki/{name}.crt" in host.facts]
        if missing := [
            key for key in keys if key not in host.facts and ("live etcd" in host.facts or "etcd" not in key)
        ]:
            yield _cannot_keep(
                f"an external CA: {host.name} lacks /etc/kubernetes/{missing[0]}", "Put the CA's key there"
            )
        if any(host.facts.get(f"pki/{name}") != found.source.facts.get(f"pki/{name}") for name in ("sa.key", "sa.pub")):
            yield Problem(
                host.node.path, f"its sa.key or sa.pub is not that of {found.source.name}. Make them the same"
            )
    if not settings.get("controlPlaneEndpoint"):
        remedy = "kubeadm can add no control plane without one. Give the cluster one first, or make a new cluster"
        yield _cannot_keep("a cluster with no control-plane endpoint", remedy)
    ranges = [settings["networking"].get(key, "") for key in ("podSubnet", "serviceSubnet")]
    if any(":" in cidr for cidr in ranges):
        yield _cannot_keep("IPv6", anew)
    if not any(one["metadata"]["name"] == "kube-proxy" for one in found.daemon_sets):
        yield _cannot_keep("a cluster with no kube-proxy", "An upgrade would install it")
    if "kms:" in found.source.facts.get("encryption", "").replace('"', ""):
        yield _cannot_keep("encryption through a KMS plugin", "Move the Secrets to a local key first")
    for fact in ("encryption", "audit"):
        if len({host.facts.get(fact) for host in found.hosts if host.is_control_plane}) > 1:
            yield Problem("adopt", f"the control planes have different files for {fact}. Make them the same")


def _settings(found: Found) -> Iterator[Problem]:
    blocks = {"": {key: value for key, value in found.settings.items() if key not in COMPONENTS}}
    for prefix, block in (blocks | {f"{name}.": found.block(name) for name in COMPONENTS}).items():
        for key, value in block.items():
            if value and key not in _KNOWN.split() and value != _USUAL.get(key):
                yield _cannot_keep(f"kubeadm's setting {prefix}{key}")
    taken = [PurePosixPath(path) for name, path in found.flags("apiServer").items() if name in TAKEN_OVER]
    for component in COMPONENTS:
        block, flags = found.block(component), found.flags(component)
        for volume in block.get("extraVolumes", ()):
            serves = any(path.is_relative_to(volume["mountPath"]) for path in taken)
            if component != "apiServer" or not serves or volume["mountPath"] != volume["hostPath"]:
                yield _cannot_keep(f"the volume {volume['name']} of {component}")
        if len(flags) < len(block.get("extraArgs", ())):
            yield _cannot_keep(f"a flag that {component} is given twice", f"Keep one of each {_EDIT}")
        for name, value in flags.items():
            is_file = value.startswith("/") and value != "/etc/kubernetes/pki/ca.crt"
            if name not in TAKEN_OVER and (is_file or name in OWN_ARGUMENTS.split()):
                why = "as a new control plane would lack that file" if is_file else "as it is Keelyard's to set"
                yield _cannot_keep(f"--{name} of {component}, {why}")


def _comparable(pod: Json) -> dict[str, object]:
    """By what a message calls each part. An upgrade may have left a newer etcd than kubeadm's own."""
    spec, is_etcd = pod["spec"], pod["metadata"]["name"] == "etcd"
    first, *others = spec["containers"]
    parts = {**spec, **first, "containers": others, "command": None, **({"image": None} if is_etcd else {})}
    for key in ("volumes", "volumeMounts"):
        parts[key] = {one["name"]: one for one in parts.get(key, ()) if not one["name"].startswith(_TRUST_STORES)}
    flags = dict(word.partition("=")[::2] for word in first["command"])
    return parts | {name: value for name, value in flags.items() if not name.startswith("--initial-cluster")}


def _hand_edits(host: Host) -> Iterator[Problem]:
    if said := host.facts.get("failed making"):
        yield Problem(host.node.path, f"kubeadm can't make its manifests from the cluster's settings: {said.strip()}")
    for name in (fact.removeprefix("made ") for fact in host.facts if fact.startswith("made ")):
        if f"live {name}" not in host.facts:
            continue
        live, made = (_comparable(host.document(f"{which} {name}")) for which in ("live", "made"))
        if edits := sorted(key for key in {*live, *made} if live.get(key) != made.get(key)):
            what = f"hand edits to /etc/kubernetes/manifests/{name}.yaml on {host.name}: {', '.join(edits)}"
            yield _cannot_keep(what, f"Undo them, or say the same {_EDIT}")


def _kubelet(host: Host) -> Iterator[Problem]:
    settings = host.document("kubelet")
    for key, usual in (("cgroupDriver", "systemd"), ("staticPodPath", "/etc/kubernetes/manifests")):
        if settings.get(key) != usual:
            yield _cannot_keep(f"the kubelet's {key} on {host.name}", f"Set it to {usual}, on a drained node")
    flags = host.facts.get("flags", "")
    if "--config-dir" in flags and f"--config-dir={CONFIG}/" not in flags:
        yield _cannot_keep(f"the kubelet's --config-dir on {host.name}", "Move those settings to its config.yaml")


def problems(found: Found) -> Iterator[Problem]:
    yield from _shape(found)
    yield from _settings(found)
    for host in found.hosts:
        yield from _kubelet(host)
        # Under another address, or with no CA's key, every manifest would differ. The report names those causes.
        if "pki/ca.key" in host.facts and host.name in found.nodes and found.address(host) == host.node.address:
            yield from _hand_edits(host)
