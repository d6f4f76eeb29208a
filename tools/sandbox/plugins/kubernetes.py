"""Takes the Kubernetes provider's place when there are no nodes, and so no API server."""

from ..home import Record
from .plugin import UNKNOWN, Plugin, Resource

_RELEASE = "kubernetes:helm.sh/v3:Release"


class KubernetesPlugin(Plugin):
    def replaces_provider(self, old: Record, new: Record) -> list[str]:
        pinned = "clusterIdentifier" in old and "clusterIdentifier" in new
        field = "clusterIdentifier" if pinned else "kubeconfig"
        return [field] if old.get(field) != new.get(field) else []

    def replaces(self, resource: Resource, old: Record, new: Record) -> list[str]:
        if resource.type == _RELEASE:
            return [key for key in ("name", "namespace") if old.get(key) != new.get(key)]
        moved = new["metadata"] == UNKNOWN or any(
            old["metadata"].get(key) != new["metadata"].get(key) for key in ("name", "namespace")
        )
        return ["metadata"] if moved else []
