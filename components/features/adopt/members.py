"""Whether the listed hosts are one whole, healthy cluster at one version."""

from collections.abc import Iterator, Sequence

from ...config import Problem
from ...config.pools import LONGEST_NODE_NAME
from ...config.version import NEWEST_MINOR, OLDEST_MINOR
from .facts import Found, Host

_ASKED = {
    "user": "its kubelet's credential",
    "kubeadm": "kubeadm",
    "defaults": "kubeadm",
    "settings": "/etc/kubernetes/admin.conf",
    "nodes": "/etc/kubernetes/admin.conf",
    "daemonsets": "/etc/kubernetes/admin.conf",
}


def unreadable(hosts: Sequence[Host], *, is_first_run: bool) -> Iterator[Problem]:
    """What keeps the rest from being looked at."""
    for host in hosts:
        path, facts = host.node.path, host.facts
        if "kubelet" not in facts:
            yield Problem(path, "is no node of a kubeadm cluster. Take it out, and add it once the cluster is adopted")
        elif "owner" in facts and is_first_run:
            remedy = "If that stack is gone for good, delete /var/lib/keelyard/owner and /var/lib/keelyard/member on it"
            yield Problem(path, f"belongs to another of Keelyard's stacks, as {facts['owner'].split()[0]}. {remedy}")
        elif failed := next((name for name in _ASKED if f"failed {name}" in facts), None):
            yield Problem(
                path,
                f"{_ASKED[failed]} does not work there. Mend that first. It said: {facts[f'failed {failed}'].strip()}",
            )
    if not any(host.is_control_plane for host in hosts):
        yield Problem("pools", "none of the hosts is a control plane. List every node of the cluster")
    elif len(authorities := {host.facts["ca"].strip(): host for host in hosts if "ca" in host.facts}) > 1:
        paths = " and ".join(host.node.path for host in authorities.values())
        yield Problem(
            "pools", f"{paths} have different CAs, so they are of different clusters. List one cluster's hosts"
        )


def _one(found: Found, host: Host) -> Iterator[Problem]:
    path, node = host.node.path, found.nodes.get(host.name)
    if not node:
        yield Problem(path, f"the cluster has no Node {host.name}. Join it again, or take it out")
        return
    if host.is_control_plane != host.node.is_control_plane:
        role = "control-plane" if host.is_control_plane else "worker"
        yield Problem(path, f"{host.name} is a {role}. Move it to a pool with `role: {role}`")
    if not any(one["type"] == "Ready" and one["status"] == "True" for one in node["status"]["conditions"]):
        yield Problem(path, f"{host.name} is not Ready. Mend it, or take it out of the cluster and of the file")
    if "live etcd" in host.facts and "etcd" not in host.facts:
        yield Problem(
            path, f"etcd on {host.name} is not ready. Mend it first. It said: {host.facts['failed etcd'].strip()}"
        )
    if len(host.name) > LONGEST_NODE_NAME:
        yield Problem(path, f"the name {host.name} is over {LONGEST_NODE_NAME} characters. Join it under a shorter one")


def _versions(found: Found) -> Iterator[Problem]:
    versions = {found.settings["kubernetesVersion"]: "kubeadm's settings"}
    for host in found.hosts:
        versions.setdefault(host.facts["kubeadm"].strip(), f"kubeadm on {host.name}")
    for name, node in found.nodes.items():
        versions.setdefault(node["status"]["nodeInfo"]["kubeletVersion"], f"the kubelet on {name}")
    minors = {int(version.split(".")[1]) for version in versions}
    if len(versions) > 1:
        listed = ", ".join(f"{version} ({where})" for version, where in sorted(versions.items()))
        mixed = "minors" if len(minors) > 1 else "patches"
        yield Problem("adopt", f"the cluster has mixed {mixed}: {listed}. Finish its upgrade with kubeadm first")
    elif not OLDEST_MINOR <= min(minors) <= NEWEST_MINOR:
        yield Problem("adopt", f"the cluster runs {min(versions)}. Keelyard takes 1.{OLDEST_MINOR} to 1.{NEWEST_MINOR}")


def problems(found: Found) -> Iterator[Problem]:
    for host in found.hosts:
        yield from _one(found, host)
    for name in sorted(found.nodes.keys() - {host.name for host in found.hosts}):
        yield Problem("pools", f"the cluster's node {name} is not listed. List it, or take it out of the cluster")
    yield from _versions(found)
