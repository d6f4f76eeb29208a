"""`keelyard status` shows the cluster on one screen, or the same as JSON or as metrics."""

import asyncio
import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from json import dumps
from typing import Any

from ..config import ConfigError
from ..features.autoscaling import status as autoscaling
from ..features.talos import status as talos
from ..live.access import Access
from ..live.health import keys, links, volumes, whole
from ..live.health.finding import Finding, mebibytes, span
from ..live.health.machines import Facts
from ..live.health.survey import Survey
from ..live.health.whole import Whole
from ..live.membership.actions import known_or
from ..live.membership.api import Json
from ..live.membership.picture import LiveNode, Unknown
from ..ssh.client import NOT_PINNED
from .screen import Cell, Tone, paint, table

PATIENCE = 15  # seconds. A healthy cluster answers long before
_TONES = {
    "Ready": Tone.GOOD,
    "up": Tone.GOOD,
    "Ready,cordoned": Tone.NOTABLE,
    "unknown": Tone.NOTABLE,
    "off": Tone.NOTABLE,
}


def _machine(name: str, role: str, state: str, node: LiveNode | None, facts: Facts | Unknown | None) -> Json:
    row: Json = {"name": name, "role": role, "state": state, "version": node and node.version}
    if not isinstance(facts, Facts):
        return row
    expiry = min(facts.certificates.values(), default=None)
    return row | {
        "certificatesExpire": expiry and expiry.isoformat(),
        "certificatesSeconds": expiry and max(0, int((expiry - facts.time).total_seconds())),
        "lastBackup": facts.last_backup or None,
        "lastBackupSeconds": facts.backup_age if facts.last_backup else None,
        "needsReboot": facts.needs_reboot,
        "drift": len(facts.files) + len(facts.sysctls) + len(facts.units) + facts.has_lost_rules,
    }


def _machines(access: Access, seen: Survey) -> Iterator[Json]:
    nodes = known_or(seen.picture.nodes, {})
    for name in dict.fromkeys([*access.members, *nodes, *access.others]):
        node, facts = nodes.get(name), seen.machines.get(name)
        role = "control-plane" if name in access.control_planes or (node and node.is_control_plane) else "worker"
        if name in access.others:
            role, state = "gateway", "up" if isinstance(facts, Facts) else "unknown"
        elif node:
            state = ("Ready" if node.is_ready else "NotReady") + (",cordoned" if node.is_cordoned else "")
        else:
            state = "unknown" if isinstance(seen.picture.nodes, Unknown) else "missing"
        if access.is_powered_off and state == "unknown":
            state = "up" if isinstance(facts, Facts) else "off"
        yield _machine(name, role, state, node, facts)


def report(access: Access, seen: Survey, found: Sequence[Finding]) -> Json:
    """Returns what `--json` prints. A part that could not be seen is null."""
    members = seen.picture.members
    parts = (seen.picture.addons, seen.picture.kube_proxy, seen.picture.dns)
    etcd = [
        {"name": m.name or m.address, "healthy": m.is_healthy, "leader": m.is_leader, "alarms": m.alarms}
        | {"version": m.version if isinstance(m.version, str) else None, "bytes": m.size or None}
        for m in sorted(known_or(members, ()), key=lambda member: member.name)
    ]
    addons = [
        {"name": f"{one.namespace}/{one.name}", "ready": one.ready, "wanted": one.wanted}
        for part in parts
        for one in known_or(part, ())
    ]
    return {
        "cluster": access.name,
        "version": access.version,
        "healthy": not any(finding.is_wrong for finding in found),
        "machines": list(_machines(access, seen)),
        "links": [link._asdict() for link in links.of(access, seen)],
        "etcd": None if isinstance(members, Unknown) else etcd,
        "addons": None if any(isinstance(part, Unknown) for part in parts) else addons,
        "keys": [state._asdict() for state in keys.states(access, dt.datetime.now(dt.UTC).date())],
        "findings": [
            {"subject": f.subject, "found": f.found, "remedy": f.remedy, "quoted": f.quoted, "wrong": f.is_wrong}
            | {"key": f.key}
            for f in found
        ],
    }


def _judged(text: str, *, is_good: bool) -> Cell:
    return Cell(text, Tone.GOOD if is_good else Tone.BAD)


def _ago(seconds: int | None) -> str:
    return "" if seconds is None else f"{span(seconds)} ago"


def _machine_row(row: Json) -> list[Any]:
    state = Cell(row["state"], _TONES.get(row["state"], Tone.BAD))
    left = "" if row.get("certificatesSeconds") is None else span(row["certificatesSeconds"])
    backup = _ago(row.get("lastBackupSeconds"))
    reboot = Cell("pending" if row.get("needsReboot") else "", Tone.NOTABLE)
    drift = Cell(str(row.get("drift") or ""), Tone.BAD)
    return [row["name"], row["role"], state, row["version"], left, backup, reboot, drift]


def _link_row(row: Json) -> list[Any]:
    state = Cell(row["state"], _TONES.get(row["state"], Tone.BAD))
    return [row["node"], row["site"], state, _ago(row["seconds"]), row["source"]]


def _member_row(row: Json) -> list[Any]:
    state = ("healthy" if row["healthy"] else "unhealthy") + (",leader" if row["leader"] else "")
    size, alarms = row["bytes"] and mebibytes(row["bytes"]), Cell(" ".join(row["alarms"]), Tone.BAD)
    return [row["name"], _judged(state, is_good=row["healthy"]), row["version"], size, alarms]


def _addon_row(row: Json) -> list[Any]:
    return [row["name"], _judged(f"{row['ready']}/{row['wanted']}", is_good=row["ready"] >= row["wanted"])]


def _key_row(row: Json) -> list[Any]:
    age = "unknown" if row["days"] is None else f"{row['days']} day{'' if row['days'] == 1 else 's'}"
    rotation = Cell(f"unfinished: {row['unfinished']} is next" if row["unfinished"] else "", Tone.BAD)
    return [row["key"], age, row["setting"], rotation]


def _finding_lines(finding: Finding) -> str:
    subject = paint(finding.subject, Tone.BAD if finding.is_wrong else Tone.NOTABLE)
    return subject + str(finding).removeprefix(finding.subject)


def _verdict(faults: int, advice: int) -> str:
    if faults:
        return paint(f"There {'is 1 fault' if faults == 1 else f'are {faults} faults'}.", Tone.BAD)
    return paint("No faults, but see the advice.", Tone.NOTABLE) if advice else paint("Nothing is wrong.", Tone.GOOD)


def _screen(told: Json, found: Sequence[Finding]) -> Iterator[str]:
    yield paint(f"{told['cluster']}: Kubernetes {told['version']}", Tone.HEADING)
    heads = "MACHINE|ROLE|STATE|VERSION|CERTIFICATES|LAST BACKUP|REBOOT|DRIFT"
    yield table(heads, [_machine_row(row) for row in told["machines"]])
    if told["links"]:
        yield table("LINK|SITE|STATE|HANDSHAKE|FROM", [_link_row(row) for row in told["links"]])
    if told["etcd"]:
        yield table("ETCD|STATE|VERSION|SIZE|ALARMS", [_member_row(row) for row in told["etcd"]])
    if told["addons"]:
        yield table("ADD-ON|READY", [_addon_row(row) for row in told["addons"]])
    if told["keys"]:
        yield table("KEY|AGE|REPLACED BY|ROTATION", [_key_row(row) for row in told["keys"]])
    faults, advice = ([_finding_lines(one) for one in found if one.is_wrong == kind] for kind in (True, False))
    for heading, lines in (("Faults", faults), ("Advice", advice)):
        if lines:
            yield "\n".join([paint(heading, Tone.HEADING), *lines])
    yield _verdict(len(faults), len(advice))


def price_of_volumes(provider: Mapping[str, str]) -> volumes.Price | Unknown:
    """Asks Hetzner, with the saved settings of the stack's provider."""
    # These are slow to import, and most clusters have no volume to price.
    from ..engine.private import use_config
    from ..hetzner.account import Account, Unreachable

    use_config({f"hcloud:{key}": provider[key] for key in ("token", "endpoint") if provider.get(key)})
    try:
        pricing = Account(provider=None).ask("/pricing")["pricing"]
    except (ConfigError, Unreachable) as error:
        return Unknown(str(error))
    return volumes.Price(Decimal(pricing["volume"]["price_per_gb_month"]["net"]), pricing["currency"])


async def _look(access: Access) -> tuple[Access, Whole, list[Finding]]:
    """Also returns the access that it has looked with. A watcher's is renewed by the cluster."""
    is_old = False
    if access.is_watcher:
        from ..features.watcher import credential

        if isinstance(current := await credential.current(access), Unknown):
            found, cause = "Its key is refused", "it was revoked"
            if NOT_PINNED in current.reason:
                found, cause = "Its file has other host keys than the machines", "the SSH keys were replaced"
            remedy = f"If {cause}, get a new one with `keelyard watcher`."
            refusal = Finding("watcher", f"{found}, so nothing was seen.", remedy, quoted=current.reason)
            return access, Whole.unseen(current.reason), [refusal]
        access, is_old = current, current is access
    seen = await whole.look(access, PATIENCE)
    if is_old:
        seen = seen.by_an_old_description()
    is_billed = any(map(volumes.is_billed, volumes.unclaimed(seen.survey.picture.volumes)))
    price = price_of_volumes(access.hcloud) if is_billed and not access.is_watcher else Unknown()
    findings = whole.found_in(access, seen, price)
    nodes = seen.survey.picture.nodes
    if access.talos and not isinstance(nodes, Unknown):
        findings = [*await talos.look(access), *findings]
    if access.autoscales and not isinstance(nodes, Unknown):
        findings = [*await autoscaling.look(access, nodes, seen.now), *findings]
    return access, seen, findings


def status(access: Access, json: bool, prometheus: bool, notify: Sequence[str]) -> int:
    """Apprise and Prometheus's client are imported only if they are asked for, as that takes time."""
    receivers = []
    if notify:
        from . import alerts

        receivers = alerts.receivers(notify)  # first, so that a mistake costs no look
    access, seen, found = asyncio.run(_look(access))
    told = report(access, seen.survey, found)
    if prometheus:
        from . import metrics

        print(metrics.text(told, seen, found), end="")
    else:
        print(dumps(told, indent=2) if json else "\n\n".join(_screen(told, found)))
    if receivers:
        alerts.tell(receivers, access, found, whole.unseen_sources(access, seen))
    return 0 if told["healthy"] else 1
