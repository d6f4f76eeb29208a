"""Finds a cluster's logins and add-ons in its stack's state."""

import shutil
from collections.abc import Iterable
from dataclasses import replace

from ..failure import Failure
from ..history.saved import STASH, applied, is_record, revealed
from ..live.access import Access, Json
from ..ssh.client import host_block
from .pulumi_cli import Pulumi


def _export(stack: str | None) -> list[Json]:
    for program in ("ssh", "ssh-agent"):
        if not shutil.which(program):
            raise Failure(f"{program} is not on PATH. Install it.")
    resources: list[Json] = Pulumi(stack).export("--show-secrets")["deployment"].get("resources") or []
    return [resource for resource in resources if not resource.get("delete")]


def _with_leaving_nodes(access: Access, steps: Iterable[Json]) -> Access:
    """After a failed removal a node is gone from the file, but its Command still says how to reach it."""
    logins, keys = dict(access.logins), {*access.keys}
    for step in (step for step in steps if step["urn"].endswith("-upgrade-node")):
        node, direct = (
            step["urn"].split("::", 3)[3].removesuffix("-upgrade-node"),
            revealed(step["inputs"]["connection"]),
        )
        if node in logins:
            continue
        jump = f"{node}-jump" if direct.get("proxy") else ""
        for alias, hop, via in [(node, direct, jump), *[(jump, direct.get("proxy"), "")] * bool(jump)]:
            block = host_block(alias, hop["host"], hop["user"], hop["port"], via)
            logins[alias] = [hop["user"], block, f"{alias} {hop['hostKey']}\n", via]
            keys.add(hop["privateKey"])
    return replace(access, logins=logins, keys=sorted(keys))


def _behind(resources: Iterable[Json], cluster: str) -> list[str]:
    """`cluster` is its name in Pulumi."""
    settled = (one for one in resources if one["urn"].endswith(f":Cluster$pulumi:index:Stash::{cluster}-settled"))
    records = (revealed(one["inputs"].get("input")) for one in settled)
    return [name for record in records if isinstance(record, dict) for name in record.get("behind", ())]


def _hcloud(resources: Iterable[Json], cluster: str) -> dict[str, str]:
    providers = (one for one in resources if one["urn"].endswith(f"pulumi:providers:hcloud::{cluster}"))
    return next((revealed(provider.get("inputs", {})) for provider in providers), {})


def read(stack: str | None, cluster: str | None) -> Access:
    resources, clusters = _export(stack), {}
    for stash in resources:
        types, name = stash["urn"].split("::", 3)[2:]
        if (
            types.endswith("keelyard:kubeadm:Kubeadm$pulumi:index:Stash")
            and name.endswith(STASH)
            and is_record(stash["inputs"].get("input"))
        ):
            addons = f"keelyard:addons:Addons::{name.removesuffix(STASH)}"
            own = (one for one in resources if one.get("parent", "").endswith(addons))
            objects = applied((one["urn"], one.get("inputs", {}), one.get("outputs", {})) for one in own)
            access = Access.read(revealed(stash["inputs"]["input"]), objects)
            in_pulumi = name.removesuffix(STASH)
            access = replace(access, behind=_behind(resources, in_pulumi), hcloud=_hcloud(resources, in_pulumi))
            clusters[access.name] = _with_leaving_nodes(
                access, (r for r in resources if r.get("parent") == stash["parent"])
            )
    if not clusters:
        raise Failure(
            "This stack has no machines yet, or no run of this release of Keelyard has noted them. Run pulumi up."
        )
    if cluster is None and len(clusters) == 1:
        (cluster,) = clusters
    if cluster not in clusters:
        raise Failure(f"Choose one of this stack's clusters with --cluster: {', '.join(clusters)}.")
    return clusters[cluster]
