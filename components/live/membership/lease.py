"""Sets up and holds the Lease that keeps scheduled reboots and `pulumi up` apart."""

import datetime as dt
import json
from typing import Any

from .actions import Action, applying
from .api import Api
from .apply import Applier
from .picture import Unknown

COORDINATOR = "keelyard-reboots"  # its user
_NAME = "keelyard-maintenance"
_HERE = {"namespace": "kube-system"}
_RUN = "pulumi up"
_RBAC = "rbac.authorization.k8s.io"
SECONDS = 300  # longer than a lone control plane takes to restart


def _held(seconds: int) -> dict[str, Any]:
    now = dt.datetime.now(dt.UTC)
    return {"holderIdentity": _RUN, "renewTime": f"{now:%FT%T.%fZ}", "leaseDurationSeconds": seconds}


async def hold(api: Api, seconds: int = SECONDS) -> str | Unknown:
    """Takes the Lease. Returns who has it instead, or nothing. All runs share it, as only reboots must wait."""
    found = await api.kubectl("get", "lease", "-n", "kube-system", _NAME, "--ignore-not-found", "-o", "json")
    if not found.succeeded:
        return Unknown(found.reason)
    lease = json.loads(found.stdout or "{}")
    if not (spec := lease.get("spec")):
        return ""
    age = dt.datetime.now(dt.UTC) - dt.datetime.fromisoformat(spec["renewTime"])
    if spec["holderIdentity"] != _RUN and age.total_seconds() < spec["leaseDurationSeconds"]:
        return str(spec["holderIdentity"])
    words = ("replace", "--validate=false", "-f", "-")
    if (taken := await api.kubectl(*words, stdin=json.dumps({**lease, "spec": _held(seconds)}))).succeeded:
        return ""
    return "another" if "(Conflict)" in taken.reason else Unknown(taken.reason)


def _objects() -> list[dict[str, Any]]:
    rules: dict[str, list[dict[str, Any]]] = {
        "ClusterRole": [
            {"apiGroups": [""], "resources": ["nodes"], "verbs": ["get", "list", "patch"]},
            {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list"]},
            {"apiGroups": [""], "resources": ["pods/eviction"], "verbs": ["create"]},
            {"apiGroups": ["apps"], "resources": ["daemonsets"], "verbs": ["get"]},
        ],
        "Role": [
            {
                "apiGroups": ["coordination.k8s.io"],
                "resources": ["leases"],
                "resourceNames": [_NAME],
                "verbs": ["get", "update"],
            }
        ],
    }
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": _NAME, **_HERE}}
    objects: list[dict[str, Any]] = [{**lease, "spec": _held(SECONDS)}]
    for kind in rules:
        common = {"apiVersion": f"{_RBAC}/v1", "metadata": {"name": _NAME, **(_HERE if kind == "Role" else {})}}
        binding = {
            "roleRef": {"apiGroup": _RBAC, "kind": kind, "name": _NAME},
            "subjects": [{"apiGroup": _RBAC, "kind": "User", "name": COORDINATOR}],
        }
        objects += [{**common, "kind": kind, "rules": rules[kind]}, {**common, "kind": f"{kind}Binding", **binding}]
    return objects


async def set_up(cluster: Applier, *, is_wanted: bool) -> None:
    kinds = "lease,role,rolebinding,clusterrole,clusterrolebinding"
    removal = Action("delete", details=(kinds, "-n", "kube-system", _NAME, "--ignore-not-found"))
    await cluster.do(applying(_objects()) if is_wanted else removal)
