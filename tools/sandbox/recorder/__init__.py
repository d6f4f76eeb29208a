"""In a sandbox without nodes: an `ssh` that writes the steps down, and a model of the cluster that they would make."""
