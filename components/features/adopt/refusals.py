"""Refuses hosts that are not one whole, healthy cluster at one version, and whatever Keelyard can't keep."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from ...config import Problem
from ...config.kubernetes import OWN_ARGUMENTS
from ...config.pools import LONGEST_NODE_NAME
from ...config.version import NEWEST_MINOR, OLDEST_MINOR
from ...kubeadm.settings import CONFIG
from ...live.membership.api import Json
from .facts import ClusterFacts, HostFacts

_ASKED = {
    "user": "its kubelet's credential",
    "kubeadm": "kubeadm",
    "defaults": "kubeadm",
    "settings": "/etc/kubernetes/admin.conf",
    "nodes": "/etc/kubernetes/admin.conf",
    "daemonsets": "/etc/kubernetes/admin.conf",
}
COMPONENTS = ("apiServer", "controllerManager", "scheduler", "etcd")
TAKEN_OVER = ("encryption-provider-config", "audit-policy-file", "audit-log-path")  # their files get other paths
_EDIT = "in the ConfigMap kube-system/kubeadm-config"
_START_OVER = "Make a new cluster, and move the workloads"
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


def unreadable(hosts: Sequence[HostFacts], *, is_first_run: bool) -> Iterator[Problem]:
    """Yields what keeps the rest from being looked at."""
    for host in hosts:
        path, facts = host.node.path, host.facts
        if "kubelet" not in facts:
            yield Problem(path, "is no node of a kubeadm cluster. Take it out, and add it once the cluster is adopted")
        elif "owner" in facts and is_first_run:
            remedy = "If that stack is gone for good, delete /var/lib/keelyard/owner and /var/lib/keelyard/member on it"
            yield Problem(path, f"belongs to another of Keelyard's stacks, as {facts['owner'].split()[0]}. {remedy}")
        elif failed := next((name for name in _ASKED if f"failed {name}" in facts), None):
            said = facts[f"failed {failed}"].strip()
            yield Problem(path, f"{_ASKED[failed]} does not work there. Fix that first. It said: {said}")
    if not any(host.is_control_plane for host in hosts):
        yield Problem("pools", "none of the hosts is a control plane. List every node of the cluster")
    elif len(authorities := {host.facts["ca"].strip(): host for host in hosts if "ca" in host.facts}) > 1:
        paths = " and ".join(host.node.path for host in authorities.values())
        found = f"{paths} have different CAs, so they are of different clusters"
        yield Problem("pools", f"{found}. List one cluster's hosts")


def _health(cluster: ClusterFacts, host: HostFacts) -> Iterator[Problem]:
    path, node = host.node.path, cluster.nodes.get(host.name)
    if not node:
        yield Problem(path, f"the cluster has no Node {host.name}. Join it again, or take it out")
        return
    if host.is_control_plane != host.node.is_control_plane:
        role = "control-plane" if host.is_control_plane else "worker"
        yield Problem(path, f"{host.name} is a {role}. Move it to a pool with `role: {role}`")
    if not any(one["type"] == "Ready" and one["status"] == "True" for one in node["status"]["conditions"]):
        yield Problem(path, f"{host.name} is not Ready. Fix it, or take it out of the cluster and of the file")
    if "live etcd" in host.facts and "etcd" not in host.facts:
        said = host.facts["failed etcd"].strip()
        yield Problem(path, f"etcd on {host.name} is not ready. Fix it first. It said: {said}")
    if len(host.name) > LONGEST_NODE_NAME:
        yield Problem(path, f"the name {host.name} is over {LONGEST_NODE_NAME} characters. Join it under a shorter one")


def _versions(cluster: ClusterFacts) -> Iterator[Problem]:
    versions = {cluster.settings["kubernetesVersion"]: "kubeadm's settings"}
    for host in cluster.hosts:
        versions.setdefault(host.facts["kubeadm"].strip(), f"kubeadm on {host.name}")
    for name, node in cluster.nodes.items():
        versions.setdefault(node["status"]["nodeInfo"]["kubeletVersion"], f"the kubelet on {name}")
    minors = {int(version.split(".")[1]) for version in versions}
    if len(versions) > 1:
        listed = ", ".join(f"{version} ({where})" for version, where in sorted(versions.items()))
        mixed = "minors" if len(minors) > 1 else "patches"
        yield Problem("adopt", f"the cluster has mixed {mixed}: {listed}. Finish its upgrade with kubeadm first")
    elif not OLDEST_MINOR <= min(minors) <= NEWEST_MINOR:
        yield Problem("adopt", f"the cluster runs {min(versions)}. Keelyard takes 1.{OLDEST_MINOR} to 1.{NEWEST_MINOR}")


def _cannot_keep(what: str, remedy: str = "") -> Problem:
    return Problem("adopt", f"Keelyard can't keep {what}. {remedy or f'Remove it {_EDIT} and from the control planes'}")


def _shape(cluster: ClusterFacts) -> Iterator[Problem]:
    settings = cluster.settings
    if settings.get("etcd", {}).get("external"):
        yield _cannot_keep("an external etcd", _START_OVER)
    for host in (host for host in cluster.hosts if host.is_control_plane):
        authorities = ["pki/ca", "pki/front-proxy-ca"]
        if "live etcd" in host.facts:
            authorities.append("pki/etcd/ca")
        if missing := [ca for ca in authorities if f"{ca}.crt" in host.facts and f"{ca}.key" not in host.facts]:
            what = f"an external CA: {host.name} lacks /etc/kubernetes/{missing[0]}.key"
            yield _cannot_keep(what, "Put the CA's key there")
        source = cluster.source
        if any(host.facts.get(name) != source.facts.get(name) for name in ("pki/sa.key", "pki/sa.pub")):
            yield Problem(host.node.path, f"its sa.key or sa.pub is not that of {source.name}. Make them the same")
    if not settings.get("controlPlaneEndpoint"):
        remedy = "kubeadm can add no control plane without one. Give the cluster one first, or make a new cluster"
        yield _cannot_keep("a cluster with no control-plane endpoint", remedy)
    ranges = [settings["networking"].get(key, "") for key in ("podSubnet", "serviceSubnet")]
    if any(":" in cidr for cidr in ranges):
        yield _cannot_keep("IPv6", _START_OVER)
    if not any(one["metadata"]["name"] == "kube-proxy" for one in cluster.daemon_sets):
        yield _cannot_keep("a cluster with no kube-proxy", "An upgrade would install it")
    if "kms:" in cluster.source.facts.get("encryption", "").replace('"', ""):
        yield _cannot_keep("encryption through a KMS plugin", "Move the Secrets to a local key first")
    for fact in ("encryption", "audit"):
        if len({host.facts.get(fact) for host in cluster.hosts if host.is_control_plane}) > 1:
            yield Problem("adopt", f"the control planes have different files for {fact}. Make them the same")


def _settings(cluster: ClusterFacts) -> Iterator[Problem]:
    blocks = {"": {key: value for key, value in cluster.settings.items() if key not in COMPONENTS}}
    for prefix, block in (blocks | {f"{name}.": cluster.block(name) for name in COMPONENTS}).items():
        for key, value in block.items():
            if value and key not in _KNOWN.split() and value != _USUAL.get(key):
                yield _cannot_keep(f"kubeadm's setting {prefix}{key}")
    taken = [PurePosixPath(path) for name, path in cluster.flags("apiServer").items() if name in TAKEN_OVER]
    for component in COMPONENTS:
        block, flags = cluster.block(component), cluster.flags(component)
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
    """Returns a static pod's parts, by what a message calls each."""
    first, *others = pod["spec"]["containers"]
    parts = {**pod["spec"], **first, "containers": others, "command": None}
    if pod["metadata"]["name"] == "etcd":  # an upgrade may have left a newer etcd than kubeadm's own
        parts["image"] = None
    for key in ("volumes", "volumeMounts"):
        parts[key] = {one["name"]: one for one in parts.get(key, ()) if not one["name"].startswith(_TRUST_STORES)}
    flags = dict(word.partition("=")[::2] for word in first["command"])
    return parts | {name: value for name, value in flags.items() if not name.startswith("--initial-cluster")}


def _hand_edits(host: HostFacts) -> Iterator[Problem]:
    if said := host.facts.get("failed making"):
        yield Problem(host.node.path, f"kubeadm can't make its manifests from the cluster's settings: {said.strip()}")
    for name in (fact.removeprefix("made ") for fact in host.facts if fact.startswith("made ")):
        if f"live {name}" not in host.facts:
            continue
        live, made = (_comparable(host.document(f"{which} {name}")) for which in ("live", "made"))
        if edits := sorted(key for key in {*live, *made} if live.get(key) != made.get(key)):
            what = f"hand edits to /etc/kubernetes/manifests/{name}.yaml on {host.name}: {', '.join(edits)}"
            yield _cannot_keep(what, f"Undo them, or say the same {_EDIT}")


def _kubelet(host: HostFacts) -> Iterator[Problem]:
    settings = host.document("kubelet")
    for key, usual in (("cgroupDriver", "systemd"), ("staticPodPath", "/etc/kubernetes/manifests")):
        if settings.get(key) != usual:
            yield _cannot_keep(f"the kubelet's {key} on {host.name}", f"Set it to {usual}, on a drained node")
    flags = host.facts.get("flags", "")
    if "--config-dir" in flags and f"--config-dir={CONFIG}/" not in flags:
        yield _cannot_keep(f"the kubelet's --config-dir on {host.name}", "Move those settings to its config.yaml")


def problems(cluster: ClusterFacts) -> Iterator[Problem]:
    for host in cluster.hosts:
        yield from _health(cluster, host)
    for name in sorted(cluster.nodes.keys() - {host.name for host in cluster.hosts}):
        yield Problem("pools", f"the cluster's node {name} is not listed. List it, or take it out of the cluster")
    yield from _versions(cluster)
    yield from _shape(cluster)
    yield from _settings(cluster)
    for host in cluster.hosts:
        yield from _kubelet(host)
        # Under another address, or with no CA's key, every manifest would differ. The report names those causes.
        if "pki/ca.key" in host.facts and host.name in cluster.nodes and cluster.address(host) == host.node.address:
            yield from _hand_edits(host)
