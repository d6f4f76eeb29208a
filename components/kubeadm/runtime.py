"""Renders the kernel's and the container runtime's settings."""

from ..config import Node
from ..config.kubernetes import Kubernetes
from ..ssh.script import Value
from . import registries, requirements

# The script puts kubeadm's own pause image in place of @PAUSE@. The whole file is written, because Debian's
# looks for CNI plugins in the wrong place and Docker's switches CRI off.
CONTAINERD_1 = """version = 2

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "@PAUSE@"
cni.bin_dir = "/opt/cni/bin"
registry.config_path = "/etc/containerd/certs.d"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options.SystemdCgroup = true
"""
CONTAINERD_2 = """version = 3

[plugins."io.containerd.cri.v1.images"]
pinned_images.sandbox = "@PAUSE@"
registry.config_path = "/etc/containerd/certs.d"

[plugins."io.containerd.cri.v1.runtime"]
cni.bin_dirs = ["/opt/cni/bin"]

[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options.SystemdCgroup = true
"""
_CRIO = """[crio.image]
pause_image = "@PAUSE@"
"""


def system(node: Node, kubernetes: Kubernetes) -> dict[str, Value]:
    """What `prepare` sets on a new machine, and `upgrade-node` on a member."""
    packages, is_crio = kubernetes.packages, kubernetes.runtime == "cri-o"
    return {
        **requirements.kernel(node),
        "RUNTIME": kubernetes.runtime,
        **registries.data(kubernetes),
        "CONTAINERD_1_CONFIG": CONTAINERD_1,
        "CONTAINERD_2_CONFIG": CONTAINERD_2,
        "CONTAINERD_SOURCE": requirements.containerd_source(kubernetes),
        "NEEDS_CONTAINERD_2": kubernetes.version.minor >= 38 and not is_crio,
        "CRIO_CONFIG": _CRIO if is_crio else "",
        "REPOSITORY": packages.repository,
        "KEY_FINGERPRINT": packages.key_fingerprint,
        "DOCKER_FINGERPRINT": packages.docker_key_fingerprint,
        "CRIO_FINGERPRINT": packages.crio_key_fingerprint,
    }
