"""What a machine must allow before it becomes a node. `ssh/scripts/host-checks.sh` holds it to that."""

from ..config import Node
from ..config.kubernetes import Kubernetes
from ..ssh.script import Value

_CONNTRACK_SYSCTLS = ("net.netfilter.nf_conntrack_", "net.nf_conntrack_")


def kernel(node: Node) -> dict[str, Value]:
    sysctls = {**node.pool.sysctls, "net.ipv4.ip_forward": "1", "net.bridge.bridge-nf-call-iptables": "1"}
    # These sysctls come with their module, which kube-proxy would load only after they are set, at each boot too.
    conntrack = ["nf_conntrack" for key in sysctls if key.startswith(_CONNTRACK_SYSCTLS)]
    return {
        "MODULES": list(dict.fromkeys(["overlay", "br_netfilter", *node.pool.kernel_modules, *conntrack])),
        "SYSCTLS": [f"{key}={value}" for key, value in sorted(sysctls.items())],
    }


def containerd_source(kubernetes: Kubernetes) -> str:
    """Says where containerd comes from. Kubernetes 1.36 dropped support for containerd 1, which Debian ships."""
    return kubernetes.packages.containerd or ("docker" if kubernetes.version.minor >= 36 else "distribution")


def of(node: Node, kubernetes: Kubernetes) -> dict[str, Value]:
    return {
        **kernel(node),
        "VERSION": str(kubernetes.version),
        "RUNTIME": kubernetes.runtime,
        "REPOSITORY": kubernetes.packages.repository,
        "CONTAINERD_SOURCE": containerd_source(kubernetes),
        "NEEDS_CGROUP_V2": kubernetes.version.minor >= 35 and not kubernetes.allow_cgroup_v1,
        "OWN_RESOLVER": str({**kubernetes.kubelet, **node.pool.kubelet}.get("resolvConf", "-")),
    }
