"""`keelyard status`: one screen, or the same as JSON."""

import asyncio
import datetime as dt
from collections.abc import Iterator, Sequence
from json import dumps
from typing import Any

from ..live.access import Access, Json
from ..live.health import findings, links, survey, volumes
from ..live.health.finding import Finding, mebibytes, span
from ..live.health.machines import Facts
from ..live.health.survey import Survey
from ..live.membership.picture import LiveNode, Unknown
from . import prices

PATIENCE = 15  # seconds. A healthy cluster answers long before


def _machine(name: str, role: str, state: str, node: LiveNode | None, facts: Facts | Unknown | None) -> Json:
    row: Json = {"name": name, "role": role, "state": state, "version": node and node.version}
    if not isinstance(facts, Facts):
        return row
    expiry = min(facts.certificates.values(), default=None)
    return row | {
        "certificatesExpire": expiry and expiry.isoformat(),
        "lastBackup": facts.last_backup or None,
        "lastBackupSeconds": facts.backup_age if facts.last_backup else None,
        "needsReboot": facts.needs_reboot,
        "drift": len(facts.files) + len(facts.sysctls) + len(facts.units) + facts.has_lost_rules,
    }


def _machines(access: Access, seen: Survey) -> Iterator[Json]:
    nodes = {} if isinstance(seen.picture.nodes, Unknown) else seen.picture.nodes
    for name in dict.fromkeys([*access.nodes, *nodes, *access.others]):
        node, facts = nodes.get(name), seen.machines.get(name)
        role = "control-plane" if name in access.control_planes or (node and node.is_control_plane) else "worker"
        if name in access.others:
            role, state = "gateway", "up" if isinstance(facts, Facts) else "unknown"
        elif node:
            state = ("Ready" if node.is_ready else "NotReady") + ",cordoned" * node.is_cordoned
        else:
            state = "unknown" if isinstance(seen.picture.nodes, Unknown) else "missing"
        yield _machine(name, role, state, node, facts)


def report(access: Access, seen: Survey, found: Sequence[Finding]) -> Json:
    """A part that could not be seen is null."""
    members, parts = seen.picture.members, (seen.picture.addons, seen.picture.kube_proxy, seen.picture.dns)
    etcd = [
        {"name": m.name or m.address, "healthy": m.is_healthy, "leader": m.is_leader, "alarms": m.alarms}
        | {"version": m.version if isinstance(m.version, str) else None, "bytes": m.size or None}
        for m in (() if isinstance(members, Unknown) else sorted(members, key=lambda member: member.name))
    ]
    addons = [
        {"name": f"{one.namespace}/{one.name}", "ready": one.ready, "wanted": one.wanted}
        for part in parts
        for one in (() if isinstance(part, Unknown) else part)
    ]
    return {
        "cluster": access.name,
        "version": access.version,
        "healthy": not any(finding.is_wrong for finding in found),
        "machines": list(_machines(access, seen)),
        "links": [link._asdict() for link in links.of(access, seen)],
        "etcd": None if isinstance(members, Unknown) else etcd,
        "addons": None if any(isinstance(part, Unknown) for part in parts) else addons,
        "findings": [
            {"subject": f.subject, "found": f.found, "remedy": f.remedy, "quoted": f.quoted, "wrong": f.is_wrong}
            for f in found
        ],
    }


def _table(heads: str, rows: Sequence[Sequence[Any]]) -> str:
    lines = [heads.split("|"), *([str(cell or "-") for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _screen(whole: Json, found: Sequence[Finding]) -> Iterator[str]:
    def machine(row: Json) -> list[Any]:
        expiry, age = row.get("certificatesExpire"), row.get("lastBackupSeconds")
        left = expiry and span(max(0, (dt.datetime.fromisoformat(expiry) - dt.datetime.now(dt.UTC)).total_seconds()))
        backup, reboot = age is not None and f"{span(age)} ago", row.get("needsReboot") and "pending"
        return [row["name"], row["role"], row["state"], row["version"], left, backup, reboot, row.get("drift")]

    def member(row: Json) -> list[Any]:
        state = ("healthy" if row["healthy"] else "unhealthy") + ",leader" * row["leader"]
        return [row["name"], state, row["version"], row["bytes"] and mebibytes(row["bytes"]), " ".join(row["alarms"])]

    yield f"{whole['cluster']}: Kubernetes {whole['version']}"
    heads = "MACHINE|ROLE|STATE|VERSION|CERTIFICATES|LAST BACKUP|REBOOT|DRIFT"
    yield _table(heads, [machine(row) for row in whole["machines"]])
    if whole["links"]:
        rows = [
            [*[*link.values()][:3], link["seconds"] is not None and f"{span(link['seconds'])} ago", link["source"]]
            for link in whole["links"]
        ]
        yield _table("LINK|SITE|STATE|HANDSHAKE|FROM", rows)
    if whole["etcd"]:
        yield _table("ETCD|STATE|VERSION|SIZE|ALARMS", [member(row) for row in whole["etcd"]])
    if whole["addons"]:
        yield _table("ADD-ON|READY", [[row["name"], f"{row['ready']}/{row['wanted']}"] for row in whole["addons"]])
    yield "\n".join([*map(str, found), *["Nothing is wrong."] * whole["healthy"]])


def _unclaimed_volumes(access: Access, seen: Survey) -> list[Finding]:
    listed = seen.picture.volumes
    if isinstance(listed, Unknown) and not isinstance(seen.picture.nodes, Unknown):
        return [
            Finding("Volumes", "They could not be seen.", "Look again with `keelyard status`.", quoted=listed.reason)
        ]
    is_billed = any(map(volumes.is_billed, volumes.unclaimed(listed)))
    return list(volumes.findings(seen.picture, prices.of_volumes(access.hcloud) if is_billed else Unknown()))


def status(access: Access, json: bool) -> int:
    """Looks at the cluster and its machines, and says what is wrong and what to do."""
    seen = asyncio.run(survey.of_everything(access, PATIENCE, "volumes"))
    found = [*findings.of_everything(access, seen), *_unclaimed_volumes(access, seen)]
    whole = report(access, seen, found)
    print(dumps(whole, indent=2) if json else "\n\n".join(_screen(whole, found)))
    return int(not whole["healthy"])
