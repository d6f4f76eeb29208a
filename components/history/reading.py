"""Reads a cluster's `Record` from the state."""

import json
from collections.abc import Iterable, Iterator

from ..config import StackConfig
from . import due, machines, migrate
from .record import NEVER_PLANNED, Due, Planned, Record, Stage
from .saved import RECOVERED, Saved


def _stage(saved: Saved, name: str) -> Stage | None:
    written = saved.mark(name)
    # With --continue-on-error, Pulumi may have saved its mark for an unknown value.
    return Stage.model_validate(written) if isinstance(written, dict) else None


def read_due(saved: Saved, subject: str) -> Due:
    written = saved.stashed(f"{subject}-due")
    return Due.model_validate(written) if isinstance(written, dict) else Due()


def _unfinished_steps(saved: Saved, subjects: Iterable[str]) -> Iterator[str]:
    for record in (read_due(saved, subject) for subject in subjects):
        for step in record.steps:
            if (inputs := saved.mark(step)) is not None and due.is_unfinished(record, step, inputs):
                yield step


def _count(saved: Saved, step: str) -> int | None:
    triggers = saved.triggers(step)
    return int(triggers[0]) if triggers else None


def _rebooted(saved: Saved) -> dict[str, str]:
    """A node has the step `reboot`. A gateway has `resume` after it."""
    nodes = {node: saved.stashed(f"{node}-reboot") for node in saved.subjects("reboot")}
    gateways = {name: saved.triggers(f"{name}-resume")[0] for name in saved.subjects("resume")}
    return {name: token for name, token in (nodes | gateways).items() if token}


def _hosts_keys(saved: Saved, nodes: Iterable[str]) -> list[str]:
    """`claim` keeps its first login for ever, so it counts only for a host that has got no further."""
    hosts = sorted(set(saved.subjects("release")).intersection(nodes))
    connections = (migrate.connection_of(saved, host) or saved.connection(f"{host}-claim") for host in hosts)
    return sorted({connection["privateKey"] for connection in connections if connection})


def read_record(saved: Saved, name: str, config: StackConfig) -> Record:
    """`name` is the cluster's name in Pulumi."""
    planned = migrate.planned(saved.mark(f"{name}-planned"))
    finished = json.loads(saved.mark(f"{name}-finished") or "{}")
    last_planned = Planned.model_validate(planned) if planned else NEVER_PLANNED
    own = [*last_planned.settings, *last_planned.departures]  # a program may have other clusters
    joins = {node: saved.triggers(f"{node}-join") for node in own}
    holders = saved.mark(f"{config.name}-holders") or {}
    record = Record(
        fixed=saved.mark(f"{name}-fixed-settings") or {},
        planned=last_planned,
        started=_stage(saved, f"{name}-started"),
        settled=_stage(saved, f"{name}-settled"),
        settings=finished.get("settings", {}),
        values=finished.get("values", {}),
        finished_attempt=finished.get("attempt", 0),
        due=read_due(saved, name),
        unfinished_steps=frozenset(_unfinished_steps(saved, [name, *last_planned.other_machines])),
        marked_run=saved.mark(f"{config.name}-mark-run") or "",
        is_recovered=bool(saved.mark(name + RECOVERED)),
        resources=saved.names(),
        machines=machines.identities(saved, config.name, last_planned.settings),
        protected=machines.protected(saved, config.name, last_planned.settings),
        access=saved.access(name),
        joined={node: triggers[0] for node, triggers in joins.items() if triggers},
        rebuilds_begun={machine: saved.mark(f"{machine}-rebuild") for machine in saved.subjects("rebuild")},
        rebuilds_done=saved.mark(f"{config.name}-rebuilt") or {},
        holders=holders.get("holders", ()),
        inherited_for=holders.get("machines"),
        fetched_restore=_count(saved, f"{config.name}-fetch-snapshot"),
        finished_restore=_count(saved, f"{config.name}-restore"),
        restored_volumes=int(saved.mark(f"{config.name}-restore-objects") or 0),
        rebooted=_rebooted(saved),
        stopped_for=int(saved.mark(f"{config.name}-powered-off") or 0),
        started_for=int(due.wanted_in(saved.mark(f"{config.name}-power-on") or "") or 0),
        dns_restarted_for=saved.mark(f"{config.name}-restart-dns"),
        adopted_at=saved.mark(f"{config.name}-adopt-nodes"),
        rotated=saved.rotated(name),
        hosts_keys=_hosts_keys(saved, own),
        has_run_init=config.name in saved.subjects("init"),
        is_adopted=bool(saved.mark(f"{config.name}-adopted")),
    )
    return migrate.record(record, saved, name, config)
