"""Counts the edits of the settings that a step puts into the cluster.

A step that fails halfway keeps its last mark. With the count in its mark, it also runs when that edit is undone.
"""

from collections.abc import Mapping
from typing import Any

from ..config import StackConfig
from ..digest import digest


def revise(config: StackConfig, before: Mapping[str, Any]) -> dict[str, Any]:
    """A digest and a count for each setting that the file has, or has ever had."""
    settings: dict[str, object] = {
        "users": {name: person.model_dump() for name, person in config.users.items()},
        "podSecurity": [config.pod_security, sorted(config.kubernetes.pod_security)] if config.pod_security else None,
        "kubeProxy": config.kubernetes.kube_proxy.given(),
        "networkPolicy": config.kubernetes.network_policy,
        "links": config.remote_sites and [config.remote_sites, config.wireguard.model_dump(mode="json")],
        "rebootWindow": config.maintenance.reboot_window,
        **{f"disks of {name}": [d.model_dump() for d in pool.data_disks] for name, pool in config.pools.items()},
    }
    revisions = {}
    for name, value in settings.items():
        if value or name in before:
            last, now = before.get(name, {}), digest(value)[:12]
            revisions[name] = {"digest": now, "count": int(last.get("count", 0)) + (last.get("digest") != now)}
    return revisions
