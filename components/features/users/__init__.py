"""People's rights in the cluster, and Pod Security in their namespaces."""
