"""Chooses the guards of a run, and binds `maintenance.allowDataLoss`, from the file and what earlier runs left."""

from collections.abc import Iterator
from dataclasses import replace

from pulumi import log, runtime

from ...config import Problem
from ...config.errors import refuse
from ...engine.ask import ask
from ...history import consent
from ...history.edit import Edit
from ...history.record import label_of
from ...live.membership.api import Api
from ...live.membership.observe import observe
from ...live.membership.picture import Unknown
from . import network, nodes, pod_security
from .guard import Guard


async def _things(api: Api) -> consent.Things | Unknown:
    return consent.in_cluster(await observe(api, "volumes"))


def with_consent(edit: Edit) -> Edit:
    """Binds the names in `maintenance.allowDataLoss`. It asks the cluster only about a name that is new."""
    names, last = edit.config.maintenance.allow_data_loss, edit.last
    if not names:
        return edit
    machines = {node: label_of(last.joined[node]) for node in last.nodes if node in last.joined}
    stored, recorded = consent.in_state(last, machines), last.planned.allow_data_loss
    found = ask(last.access, _things) if last.nodes and not recorded.keys() >= {*names} else {}
    allowed = consent.bind(names, edit.nodes, recorded, stored, found)
    if not isinstance(found, Unknown):
        refuse(consent.unknown_names(names, allowed.bound, [*stored, *found]))
    elif unbound := ", ".join(name for name in names if name not in allowed.bound):
        if not runtime.is_dry_run():
            remedy = "Remove that name until the API answers"
            refuse([Problem(consent.PATH, f"{unbound} could not be looked up. {found.reason.rstrip('.')}. {remedy}")])
        log.warn(f"This preview could not look up {unbound}. `pulumi up` asks again. {found.reason}")
    return replace(edit, consent=replace(allowed, machines=machines))


def guards_of(edit: Edit) -> Iterator[Guard]:
    config, last = edit.config, edit.last
    if not last.started:
        return
    before = last.settled or last.started
    going = {*edit.leaving, *(name for name in edit.rebuilds.due if name in last.nodes)}
    was_ignored = last.started_with_older_defaults and not before.network_policy
    yield from network.switch_to_traefik(config, before.ingress or "")
    yield from network.first_enforcement(config, was_ignored_by_default=was_ignored)
    yield from pod_security.first_level(config, last.settled.pod_security if last.settled else {})
    yield from nodes.control_plane_taint(config, edit.nodes, before)
    yield from nodes.local_volumes(going, edit.consent)
    yield from nodes.lone_pods(edit, going)
