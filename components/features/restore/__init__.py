"""Takes the cluster back to a snapshot."""
