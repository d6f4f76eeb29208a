"""Reads the add-ons' YAML."""

import re
from pathlib import Path
from typing import Any

import yaml

from ..config import StackConfig
from ..pins import PINS

Manifest = dict[str, Any]

_FOLDER = Path(__file__).parents[2] / "manifests"


def load(name: str) -> list[Manifest]:
    """With each `pin:NAME` replaced by that image of pins.yaml."""
    text = re.sub(r"\bpin:([\w-]+)", lambda pin: PINS.images[pin[1]], (_FOLDER / f"{name}.yaml").read_text())
    return list(yaml.load_all(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))


def only(kind: str, manifests: list[Manifest]) -> Manifest:
    (found,) = (manifest for manifest in manifests if manifest["kind"] == kind)
    return found


def on_control_planes(config: StackConfig, name: str) -> list[Manifest]:
    """Not a toleration of everything, which would bring the pod back to a node that is draining."""
    manifests = load(name)
    keys = {taint.key for pool in config.pools.values() if pool.role == "control-plane" for taint in pool.taints}
    only("Deployment", manifests)["spec"]["template"]["spec"]["tolerations"] += [
        {"key": key, "operator": "Exists"} for key in sorted(keys)
    ]
    return manifests


def keep_at(config: StackConfig, site: str, workload: Manifest) -> None:
    """A node elsewhere has its site's label from its first moment to its last. One at the founding site may lack it.

    It holds with one site too, as the last nodes of another are still there when the file has lost them.
    """
    rules = [{"key": "keelyard/site", "operator": "In", "values": [site]}]
    rules += [{"key": "keelyard/site", "operator": "DoesNotExist"}] * (site == config.founding_site)
    terms = {"nodeSelectorTerms": [{"matchExpressions": [rule]} for rule in rules]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    workload["spec"]["template"]["spec"]["affinity"] = affinity
