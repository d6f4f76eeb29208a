"""What runs in the cluster, through Pulumi's Kubernetes provider."""

from .addons import Addons
from .manifests import first_images

__all__ = ["Addons", "first_images"]
