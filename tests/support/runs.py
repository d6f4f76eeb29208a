"""Runs a stack's edits against `Plan` alone: no engine, and no machine."""

import datetime as dt
from dataclasses import replace

from components.config import parse
from components.digest import digest
from components.features.resolvers.plan import nameservers
from components.history import consent, values
from components.history.edit import Edit
from components.history.record import Record, disk_name, founding_settings
from components.history.settings import digests
from components.kubeadm.identity import Identity
from components.live.access import Access
from components.plan import Plan

from .stack import edited

TODAY = dt.date(2026, 1, 1)
_OPERATOR = Identity.generate().operator_kubeconfig("dev", "https://10.0.0.3:6443")
STAGES = ("planned", "machines", "init", "started", "settled", "finished", "end")  # Pulumi deletes between the last two


def _access(edit):
    unread = ("runtime", "cri_socket", "url", "kubeconfig", "dns_address", "ingress_address")
    return Access(
        **dict.fromkeys(unread, ""),
        operator=_OPERATOR,
        name=edit.config.name,
        version=edit.stage.version,
        keys=[],
        logins={},
        control_planes=[node.name for node in edit.nodes if node.is_control_plane],
        workers=[node.name for node in edit.nodes if not node.is_control_plane],
        others=[name for name in edit.machines if name not in edit.node_records],
        parents=[],
        backup_seconds=0,
    )


class Runs:
    """Edits a stack file, and keeps what its runs would record. `machine` is the id of every node's machine."""

    def __init__(self, settings):
        self.settings, self.last, self.machine = settings, Record(), "first"

    def edit(self, changes):
        edit = Edit(parse(edited(self.settings, changes), default_name="dev"), self.last)
        stored = consent.in_state(self.last, dict.fromkeys(self.last.joined, self.machine))
        names, recorded = edit.config.maintenance.allow_data_loss, self.last.planned.allow_data_loss
        return replace(edit, consent=consent.bind(names, edit.nodes, recorded, stored, {}))

    def preview(self, changes):
        return Plan.of(self.edit(changes), TODAY)

    def up(self, changes, *, reaches="end", skips=()):
        """Returns the plan. The run ends at the record that `reaches` names, or at its end. It skips these workers."""
        edit = self.edit(changes)
        if (plan := Plan.of(edit, TODAY)).refusals:
            return plan
        self.settings = edited(self.settings, changes)
        fixed = self.last.fixed if self.last.has_cluster else founding_settings(edit.config)
        last = replace(self.last, fixed=fixed, planned=edit.planned)
        passed = STAGES[: STAGES.index(reaches) + 1]
        hosts = {node.name: f"{node.name}-release" for node in edit.nodes if node.host}
        disks = (disk_name(name, disk) for name, node in edit.node_records.items() for disk in node.disks)
        made = frozenset([*(hosts.get(name, name) for name in edit.machines), *disks])
        if "machines" in passed:
            machines = dict.fromkeys(edit.machines, f"{self.machine}/{edit.planned.fresh_starts}")
            protected = made - {*hosts.values()} if edit.config.protect else frozenset()
            last = replace(last, machines=machines, protected=protected)
            if reaches == "machines":
                last = replace(last, resources=last.resources | made)
        if "init" in passed:
            last = replace(last, has_run_init=True)
        if "started" in passed:
            joined = dict.fromkeys([*last.joined, *edit.node_records], self.machine)
            rebuilds = {"rebuilds_begun": edit.rebuilds.values, "rebuilds_done": edit.rebuilds.values}
            last = replace(last, started=edit.stage, access=_access(edit), joined=joined, **rebuilds)
            last = replace(last, resources=last.resources | made, finished_restore=edit.restores or None)
        if "settled" in passed:
            last = replace(last, settled=edit.settled_without(skips))
        if "finished" in passed:
            rebooted = {name: edit.stage.reboot for name in edit.machines if name not in skips}
            last = replace(last, settings=digests(edit.config), finished_attempt=edit.planned.attempt.number)
            last = replace(last, values=values.of(edit.config), dns_restarted_for=digest(nameservers(edit.config)))
            last = replace(last, rebooted={**last.rebooted, **rebooted})
        if "end" in passed:
            last = replace(last, joined=dict.fromkeys(edit.node_records, self.machine), resources=made)
        self.last = last
        return plan
