"""Pools at Hetzner that grow and shrink. Upstream's cluster-autoscaler decides, and `joiner/` lets its servers in."""
