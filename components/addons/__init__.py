"""What runs in the cluster, through Pulumi's Kubernetes provider."""
