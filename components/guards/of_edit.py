"""Chooses the guards of a run, and binds `maintenance.allowDataLoss`, from the file and what earlier runs left."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pulumi import log, runtime

from ..config import Node, Problem, StackConfig
from ..config.errors import refuse
from ..edits import consent
from ..edits.record import Record
from ..health.access import Access
from ..machine import label_of
from ..membership.api import Api
from ..membership.observe import observe
from ..membership.picture import Unknown
from ..state import live
from ..state.last import LastState
from . import network, pod_security
from . import nodes as on_nodes
from .guard import Guard


async def _things(api: Api) -> consent.Things | Unknown:
    return consent.in_cluster(await observe(api, "volumes"))


def bind_consent(
    config: StackConfig,
    nodes: Sequence[Node],
    records: Sequence[Record],
    recorded: Mapping[str, Sequence[str]],
    state: LastState,
    access: Access | None,
) -> consent.Consent:
    """Asks the cluster only about a name that is new. `records` are those of earlier runs."""
    names = config.maintenance.allow_data_loss
    if not names:
        return consent.Consent({}, {})
    known = {node for record in records for node in record.get("nodes", ())}
    machines = {node: label_of(ids[0]) for node in known if (ids := state.triggers(f"{node}-join"))}
    stored = consent.in_state(records, machines)
    found = live.ask(access, _things) if known and not recorded.keys() >= {*names} else {}
    allowed = consent.bind(names, nodes, recorded, stored, found)
    if not isinstance(found, Unknown):
        refuse(consent.unknown_names(names, allowed.bound, [*stored, *found]))
    elif unbound := ", ".join(name for name in names if name not in allowed.bound):
        if not runtime.is_dry_run():
            remedy = "Remove that name until the API answers"
            refuse([Problem(consent.PATH, f"{unbound} could not be looked up. {found.reason.rstrip('.')}. {remedy}")])
        log.warn(f"This preview could not look up {unbound}. `pulumi up` asks again. {found.reason}")
    return replace(allowed, machines=machines)


def of_run(
    config: StackConfig,
    nodes: Sequence[Node],
    started: Record,
    settled: Record,
    rebuilt: Sequence[str],
    allowed: consent.Consent,
    *,
    has_older_defaults: bool,
) -> Iterator[Guard]:
    if not started:
        return
    before, known = settled or started, {*settled.get("nodes", ()), *started["nodes"]}
    going = (known - {node.name for node in nodes}) | known.intersection(rebuilt)
    yield from network.switch_to_traefik(config, before["ingress"])
    yield from network.first_enforcement(
        config, was_ignored_by_default=has_older_defaults and not before["networkPolicy"]
    )
    yield from pod_security.first_level(config, settled.get("podSecurity", {}))
    yield from on_nodes.control_plane_taint(config, nodes, before)
    yield from on_nodes.local_volumes(going, allowed)
    yield from on_nodes.lone_pods(config, going, settled)
