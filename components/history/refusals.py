"""Refuses the edits of nodes, versions and fixed settings that would lose data or break the cluster."""

import re
from collections.abc import Iterator, Mapping

from ..config import Node, Problem, sites
from ..config.errors import try_or_remove
from ..config.version import Version
from . import migrate
from .edit import Edit
from .record import NodeRecord, fixed_settings

_VERSION = "kubernetes.version"
_FIXED_BY_FIRST_RUN = ("adopt", "join.stack", "join.site")  # they say whose keys the stack holds


def new_name(edit: Edit) -> Iterator[Problem]:
    wanted = edit.config.name
    if (name := edit.last.fixed.get("name", wanted)) != wanted:
        found = f"was {name} when the cluster was made, and can't become {wanted}"
        yield Problem("name", f"{found}. Set `keelyard:name: {name}`, as without it the name is the stack's")


def changed_fixed_settings(edit: Edit) -> Iterator[Problem]:
    for path, value in fixed_settings(edit.config).items():
        first = edit.last.fixed.get(path, value)
        if first == value or not (edit.last.has_cluster or path in _FIXED_BY_FIRST_RUN):
            continue
        if path != "adopt":
            found = f"was {first or 'not set'} when the cluster was made, and can't become {value or 'unset'}"
            yield Problem(path, f"{found}. Put it back, or make a new cluster")
        elif first:
            yield Problem(path, "must stay, as this stack has adopted its cluster. Put it back")
        else:
            yield Problem(path, "needs a stack that has never run. Make a new stack for it")


def protected_fresh_start(edit: Edit) -> Iterator[Problem]:
    if edit.starts_afresh_for and edit.last.protected:
        path = edit.starts_afresh_for[0]
        found = f"what the last run made is protected, and would be recreated for {path}"
        remedy = f"Run `pulumi up --continue-on-error` with `protect: false` and {path} as it was"
        yield Problem("protect", f"{found}. {remedy}, which lifts that even if it fails. Then change it")


def new_sites(edit: Edit) -> Iterator[Problem]:
    """Lets a site refuse, while it is no part of a cluster, what can't change afterwards."""
    for kind in sites.kinds():
        is_added = kind.name != edit.config.founding_site and not edit.last.planned.sites
        if is_added or not edit.is_fixed_at(kind.name):
            yield from kind.first_run_problems(edit.config)


def older_defaults(edit: Edit) -> Iterator[Problem]:
    return migrate.unnamed_controller(edit.config, edit.last)


def new_version(edit: Edit) -> Iterator[Problem]:
    started, settled = edit.last.started, edit.last.settled
    if not started:
        return
    wanted = edit.config.kubernetes.version
    begun, finished = Version.parse(started.version), Version.parse((settled or started).version)
    if wanted < begun:
        state = f"the cluster runs {begun}" if begun == finished else f"an upgrade to {begun} has begun"
        yield Problem(_VERSION, f"{wanted} would be a downgrade, as {state}. Use {begun} or later")
    elif wanted.minor > finished.minor + 1:
        remedy = f"Finish `pulumi up` with a 1.{finished.minor + 1} release first"
        yield Problem(_VERSION, f"{wanted} skips a minor after {finished}. {remedy}")
    for name, version in settled.behind.items() if settled else ():
        if name not in edit.leaving and wanted.minor > Version.parse(version).minor + 1:
            remedy = f"Start it and run `pulumi up` with {finished}, or take it out of the file"
            yield Problem(_VERSION, f"{name} was down during the last upgrade, and still runs {version}. {remedy}")
    # Workers are upgraded before old control planes leave, and no kubelet may be newer than an API server.
    old = [name for name, node in edit.leaving.items() if node.role == "control-plane" and not node.prepared]
    has_workers = any(not node.is_control_plane and node.name in started.nodes for node in edit.nodes)
    if old and has_workers and wanted > begun:
        found = f"can't rise in the run that removes {', '.join(old)}: workers would be newer than that API server"
        yield Problem(_VERSION, f"{found}. Change the control planes in one run, and the version in the next")


def changed_nodes(edit: Edit) -> Iterator[Problem]:
    for node in edit.nodes:
        new = edit.node_records[node.name]
        if old := edit.last.nodes.get(node.name):
            yield from _changed(node, old, new)
        else:
            yield from _collides(node, new, edit.leaving)


def leaving_nodes(edit: Edit) -> Iterator[Problem]:
    for name, old in edit.leaving.items():
        if old.role == "control-plane" and edit.config.api_endpoint.host in (name, old.address):
            found = f"{name} is apiEndpoint.host itself, so without it no node would find the API"
            yield Problem("pools", f"{found}. Keep it in the file")
    deleted = [name for name, old in edit.leaving.items() if not old.existing]
    if deleted and edit.last.settled and edit.last.settled.protect:
        remedy = "Run `pulumi up` with `protect: false` and the nodes still in the file, then remove them"
        yield Problem("protect", f"{', '.join(deleted)} can't be deleted while protected. {remedy}")


def unknown_forced_nodes(edit: Edit) -> Iterator[Problem]:
    forced = edit.config.maintenance.force_drain
    if isinstance(forced, bool) or not edit.last.started:
        return
    ever = {*edit.last.nodes, *edit.last.planned.departures, *edit.node_records}
    for name in sorted({*forced} - ever):
        if edit.has_used("autoscale") and re.search(r"-[0-9a-f]{6}-[0-9a-f]+$", name):  # no state knows those
            continue
        remedy = try_or_remove(name, sorted(ever))
        yield Problem("maintenance.forceDrain", f"{name} is no node of this stack. {remedy}")


def _changed(node: Node, old: NodeRecord, new: NodeRecord) -> Iterator[Problem]:
    pool, renew = f"pools.{node.pool_name}", f"{node.pool.new_numbers}: new nodes join before the old ones drain"
    if old.role != new.role:
        yield Problem(f"{pool}.role", f"a {old.role} can't become a {new.role}. Add a new pool instead")
    if old.site != new.site:
        yield Problem(f"{pool}.site", f"can't change for {node.name}. Put it back, or add a new pool")
    for what, before, now in (("address", old.address, new.address), ("VM id", old.vm_id, new.vm_id)):
        if before != now:
            found = f"{node.name} has the {what} {before or 'that it was given'}, which can't change"
            replace_it = node.how_to_reset if node.host else "give the node a new number"
            yield Problem(node.path, f"{found}. Undo that, or {replace_it}")
    if bool(old.prepared) != bool(new.prepared):
        yield Problem(f"{pool}.prepared", f"can't change for nodes that exist. Put it back, or {renew}")
    elif old.prepared != new.prepared:
        found = f"is prepared with {old.prepared}, and can't be upgraded in place"
        yield Problem(pool, f"{found}. Use a template with {new.prepared}, and {renew}")


def _collides(node: Node, new: NodeRecord, leaving: Mapping[str, NodeRecord]) -> Iterator[Problem]:
    for name, old in leaving.items():
        compared = (("address", "firstAddress", old.address, new.address), ("VM id", "firstVmId", old.vm_id, new.vm_id))
        for what, setting, taken, wanted in compared:
            if wanted and wanted == taken:
                remedy = "Remove the host in one run, and add it in the next" if node.host else f"Use another {setting}"
                yield Problem(
                    node.path, f"{node.name} would take the {what} {wanted} while {name} still has it. {remedy}"
                )
