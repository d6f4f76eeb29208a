"""Edits that would lose data or break the cluster."""

from collections.abc import Iterator, Mapping, Sequence

from ..config import Node, Problem, StackConfig
from ..config.errors import nearest
from ..config.kubernetes import DNS_DOMAIN
from ..config.operations import means_no
from ..config.version import Version
from . import disks, several_sites
from .consent import Consent
from .record import Record, fixed_settings, node_record


def renamed(config: StackConfig, first: Mapping[str, str]) -> Iterator[Problem]:
    """Apart from the other checks, as every node would look new under another name."""
    if (name := first.get("name", config.name)) != config.name:
        found = f"was {name} when the cluster was made, and can't become {config.name}"
        yield Problem("name", f"{found}. Set `keelyard:name: {name}`, as without it the name is the stack's")


def moved(config: StackConfig, first: Mapping[str, str]) -> Iterator[Problem]:
    unsaid = {"kubernetes.cni": "flannel", "kubernetes.dnsDomain": DNS_DOMAIN, "adopt": "", "join.site": ""}
    first = {**unsaid, **first} if first else first
    for path, value in fixed_settings(config).items():
        if path == "adopt" and first.get(path, value) != value:
            kept = "must stay, as this stack has adopted its cluster. Put it back"
            yield Problem(path, kept if first[path] else "needs a stack that has never run. Make a new stack for it")
        elif first.get(path, value) != value:
            found = f"was {first[path] or 'not set'} when the cluster was made, and can't become {value or 'unset'}"
            yield Problem(path, f"{found}. Put it back, or make a new cluster")


def unsafe(
    config: StackConfig,
    nodes: Sequence[Node],
    planned: Record,
    started: Record,
    settled: Record,
    rebuilt: Sequence[str],
    allowed: Consent,
) -> Iterator[Problem]:
    yield from several_sites.problems(config, nodes, planned, started)
    if not started:
        if config.restore:
            why = "this stack has no cluster, and a snapshot opens only with the keys of the stack that took it"
            yield Problem("restore", f"{why}. Import that stack's state first, or remove this")
        if rebuilt:
            remedy = "Remove it. `pulumi up --replace URN` or `pulumi destroy` starts afresh"
            yield Problem("maintenance.rebuild", f"this stack has no cluster yet. {remedy}")
        return
    yield from _version(config, Version.parse(started["version"]), Version.parse((settled or started)["version"]))
    if (token := config.maintenance.reboot) and means_no(token) and token != started["reboot"]:
        yield Problem("maintenance.reboot", f"any new value reboots every machine, and so would {token}. Remove it")
    request = config.restore and config.restore.snapshot
    if request and request != planned["snapshot"] and request in (started["snapshot"], settled.get("snapshot")):
        remedy = "Remove the setting. To restore it again, add it back once `pulumi up` has finished without it"
        yield Problem("restore.snapshot", f"{request} has been restored already. {remedy}")
    elif request and request != "latest" and started["snapshot"] == planned.get("latest") == "latest":
        remedy = "Remove the setting. To restore it all the same, add it back once `pulumi up` has run without it"
        yield Problem("restore.snapshot", f"`latest` has been restored, and may have been {request}. {remedy}")
    known = settled.get("nodes", {}) | started["nodes"]
    leaving = {name: old for name, old in sorted(known.items()) if name not in {node.name for node in nodes}}
    for node in nodes:
        new = node_record(config, node)
        yield from _changed(node, known[node.name], new) if node.name in known else _collides(node, new, leaving)
    yield from _upgrade(config, nodes, started, settled, leaving)
    for name, old in leaving.items():
        if old["role"] == "control-plane" and config.api_endpoint.host in (name, old["address"]):
            found = f"{name} is apiEndpoint.host itself, so without it no node would find the API"
            yield Problem("pools", f"{found}. Keep it in the file")
    yield from disks.problems(config, nodes, settled, rebuilt, allowed)
    forced = config.maintenance.force_drain
    ever = {*known, *planned.get("departures", ()), *(node.name for node in nodes)}
    for name in sorted(set() if isinstance(forced, bool) else {*forced} - ever):
        guess = nearest(name, sorted(ever))
        yield Problem(
            "maintenance.forceDrain", f"{name} is no node of this stack. " + (f"Try {guess}" if guess else "Remove it")
        )
    if rebuilt and request and request != settled.get("snapshot"):
        remedy = "Remove it. To replace a dead control plane in a restore, give it a new number"
        yield Problem("maintenance.rebuild", f"can't go with a restore, which may need that machine's disk. {remedy}")
    if rebuilt and (settled.get("protect") or config.protect):
        remedy = "Run `pulumi up` with `protect: false`, then ask for the rebuild"
        yield Problem("protect", f"{rebuilt[0]} can't be rebuilt while protected. {remedy}")
    if settled.get("protect") and (locked := [name for name, old in leaving.items() if not old["existing"]]):
        remedy = "Run `pulumi up` with `protect: false` and the nodes still in the file, then remove them"
        yield Problem("protect", f"{', '.join(locked)} can't be deleted while protected. {remedy}")


def _version(config: StackConfig, begun: Version, finished: Version) -> Iterator[Problem]:
    wanted, path = config.kubernetes.version, "kubernetes.version"
    if wanted < begun:
        state = f"the cluster runs {begun}" if begun == finished else f"an upgrade to {begun} has begun"
        yield Problem(path, f"{wanted} would be a downgrade, as {state}. Use {begun} or later")
    elif wanted.minor > finished.minor + 1:
        between = f"1.{finished.minor + 1}"
        yield Problem(
            path, f"{wanted} skips a minor after {finished}. Finish `pulumi up` with a {between} release first"
        )


def _upgrade(
    config: StackConfig, nodes: Sequence[Node], started: Record, settled: Record, leaving: Mapping[str, Record]
) -> Iterator[Problem]:
    wanted, path = config.kubernetes.version, "kubernetes.version"
    for name, version in settled.get("behind", {}).items():
        if name not in leaving and wanted.minor > Version.parse(version).minor + 1:
            remedy = f"Start it and run `pulumi up` with {settled['version']}, or take it out of the file"
            yield Problem(path, f"{name} was down during the last upgrade, and still runs {version}. {remedy}")
    # Workers are upgraded before old control planes leave, and no kubelet may be newer than an API server.
    old = [name for name, node in leaving.items() if node["role"] == "control-plane" and not node["prepared"]]
    has_workers = any(not node.is_control_plane and node.name in started["nodes"] for node in nodes)
    if old and has_workers and wanted > Version.parse(started["version"]):
        found = f"can't rise in the run that removes {', '.join(old)}: workers would be newer than that API server"
        yield Problem(path, f"{found}. Change the control planes in one run, and the version in the next")


def _changed(node: Node, old: Record, new: Record) -> Iterator[Problem]:
    renew = f"{node.pool.new_numbers}: new nodes join before the old ones drain"
    if old["role"] != new["role"]:
        yield Problem(
            f"pools.{node.pool_name}.role", f"a {old['role']} can't become a {new['role']}. Add a new pool instead"
        )
    if old.get("site") != new.get("site"):
        yield Problem(f"pools.{node.pool_name}.site", f"can't change for {node.name}. Put it back, or add a new pool")
    for field, what in (("address", "address"), ("vmId", "VM id")):
        if old[field] != new[field]:
            found = f"{node.name} has the {what} {old[field] or 'that it was given'}, which can't change"
            anew = node.how_to_reset if node.host else "give the node a new number"
            yield Problem(node.path, f"{found}. Undo that, or {anew}")
    if bool(old["prepared"]) != bool(new["prepared"]):
        yield Problem(f"pools.{node.pool_name}.prepared", f"can't change for nodes that exist. Put it back, or {renew}")
    elif old["prepared"] != new["prepared"]:
        found = f"is prepared with {old['prepared']}, and can't be upgraded in place"
        yield Problem(f"pools.{node.pool_name}", f"{found}. Use a template with {new['prepared']}, and {renew}")


def _collides(node: Node, new: Record, leaving: Mapping[str, Record]) -> Iterator[Problem]:
    for name, old in leaving.items():
        for field, what, setting in (("address", "address", "firstAddress"), ("vmId", "VM id", "firstVmId")):
            if new[field] and new[field] == old[field]:
                remedy = "Remove the host in one run, and add it in the next" if node.host else f"Use another {setting}"
                found = f"{node.name} would take the {what} {new[field]} while {name} still has it"
                yield Problem(node.path, f"{found}. {remedy}")
