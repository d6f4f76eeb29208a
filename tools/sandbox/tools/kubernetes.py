"""The Kubernetes releases that the sandbox can serve."""

from pathlib import Path

from ..errors import SandboxError
from . import conda, go, go_programs

QUICKEST = "1.34.3"
_FROM_CONDA = ("1.33.4", QUICKEST)
_FROM_SOURCE = ("1.36.8", "1.37.3")
VERSIONS = _FROM_CONDA + _FROM_SOURCE

_CONDA_PACKAGES = {"kubectl": "client", "kubeadm": "node", "kubelet": "node", "kube-proxy": "node"}


def require_known(version: str) -> None:
    if version not in VERSIONS:
        raise SandboxError(
            f"kubernetes.version: the sandbox has no Kubernetes {version}. Use one of {', '.join(VERSIONS)}."
        )


def binary(version: str, name: str) -> Path:
    require_known(version)
    if version in _FROM_SOURCE:
        return go.build(go_programs.kubernetes(version)) / name
    package = f"kubernetes-{_CONDA_PACKAGES.get(name, 'server')}"
    return conda.install(package, version, dependencies=False) / "bin" / name
