"""What runs in the cluster, through Pulumi's Kubernetes provider."""

from .addons import Addons

__all__ = ["Addons"]
