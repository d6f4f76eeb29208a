"""Stands in for cluster-autoscaler 1.33 and 1.34 on Hetzner. It runs in a pod, with only the standard library."""

from typing import Any

Record = dict[str, Any]
