"""What runs in the cluster, through Pulumi's Kubernetes provider."""

from .addons import Addons
from .manifests import first_images, storage_classes

__all__ = ["Addons", "first_images", "storage_classes"]
