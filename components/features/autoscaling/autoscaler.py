"""The autoscaler's objects. Its config has only what 1.33 reads, the oldest Kubernetes that Keelyard supports."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...addons.files import Manifest, keep_at, on_control_planes, only
from ...config import StackConfig
from ...digest import digest
from ...pins import PINS
from .groups import Group

NAME = "keelyard-autoscaler"
LABEL = "keelyard/autoscaling"


class Known(NamedTuple):
    """What only a run can tell."""

    user_data: str
    ssh_key: str  # its name. Hetzner mails a root password for a server that names no key
    secret: Mapping[str, str]
    labels: Mapping[str, Mapping[str, str]]  # by group


def image_for(minor: int) -> str:
    """Returns that minor's autoscaler, or the newest that is pinned."""
    return PINS.autoscalers.get(f"1.{minor}") or PINS.autoscalers[max(PINS.autoscalers)]


def _config(groups: Sequence[Group], known: Known) -> str:
    configs = {
        group.name: {
            "cloudInit": known.user_data,
            "labels": known.labels[group.name],
            "taints": [taint.as_object() for taint in group.pool.taints],
        }
        for group in groups
    }
    images = dict.fromkeys(("amd64", "arm64"), groups[0].image)
    return json.dumps({"imagesForArch": images, "nodeConfigs": configs}, indent=1, sort_keys=True)


def objects(config: StackConfig, groups: Sequence[Group], known: Known) -> list[Manifest]:
    manifests = on_control_planes(config, "autoscaler")
    for manifest in manifests:
        manifest["metadata"].setdefault("labels", {})[LABEL] = "true"
    text = _config(groups, known)
    only("ConfigMap", manifests)["data"] = {"cluster.json": text}
    deployment = only("Deployment", manifests)
    keep_at(config, "hetzner", deployment)
    template = deployment["spec"]["template"]
    template["metadata"]["annotations"] = {"keelyard/settings": digest([text, known.secret])}  # it reads them once
    container: dict[str, Any] = template["spec"]["containers"][0]
    container["image"] = image_for(config.kubernetes.version.minor)
    container["args"] += [f"--nodes={one.min}:{one.max}:{one.server_type}:{one.location}:{one.name}" for one in groups]
    container["env"].append({"name": "HCLOUD_SSH_KEY", "value": known.ssh_key})
    return manifests
