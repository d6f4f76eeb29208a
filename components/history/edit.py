"""A stack file beside what earlier runs left, and the records that follow from the two."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ..config import Node, StackConfig, plan_nodes, sites
from ..live.keys import Key
from . import passwords, settings
from .consent import Consent
from .record import (
    Attempt,
    KeyRecord,
    NodeRecord,
    Planned,
    Record,
    Stage,
    founding_settings,
    keeps_disks,
    node_record,
    settings_of_other_sites,
    with_disks_of,
)
from .rotations import Hold, Rotation, key_records, rotation_of


class Rebuilds(NamedTuple):
    """What `maintenance.rebuild` asks. A value stays in the state, so taking it out of the file rebuilds nothing."""

    values: dict[str, str]  # by machine
    due: list[str]  # their machines are yet to be taken out
    begun: list[str]  # taken out by a run that then failed. The next one replaces them, whatever the file says

    @property
    def machines(self) -> list[str]:
        """Those that this run recreates."""
        return [*self.begun, *self.due]


@dataclass(frozen=True)
class Edit:
    """All that is here follows from these fields. Those that are listed come from what the live cluster has answered.

    :param newest_snapshot: The name that `latest` stands for, or `latest` if the restore must look for itself.
    :param snapshot_gaps: By machine, why a newer one may have been missed.
    :param volume_report: What a restore of volumes would do.
    :param awake: The machines that run, though the cluster was powered off.
    :param holds: What stops the rotation of a key short of its end.
    """

    config: StackConfig
    last: Record = field(default_factory=Record)
    consent: Consent = field(default_factory=Consent)
    newest_snapshot: str = "latest"
    snapshot_gaps: Mapping[str, str] = field(default_factory=dict)
    volume_report: Mapping[str, Any] = field(default_factory=dict)
    awake: Sequence[str] = ()
    holds: Mapping[Key, Hold] = field(default_factory=dict)
    today: str = field(default_factory=lambda: f"{dt.datetime.now(dt.UTC):%F}")

    @cached_property
    def nodes(self) -> list[Node]:
        return plan_nodes(self.config)

    @cached_property
    def machines(self) -> list[str]:
        """The names of the file's nodes, and of its machines that are no nodes."""
        others = (name for kind in sites.kinds() for name in kind.other_machines(self.config))
        return [*(node.name for node in self.nodes), *others]

    @cached_property
    def node_records(self) -> dict[str, NodeRecord]:
        return {node.name: node_record(self.config, node) for node in self.nodes}

    @cached_property
    def staying(self) -> list[str]:
        """The file's nodes that the last finished run had too."""
        return [node.name for node in self.nodes if node.name in self.last.settled_nodes]

    @cached_property
    def leaving(self) -> dict[str, NodeRecord]:
        return {name: node for name, node in sorted(self.last.nodes.items()) if name not in self.node_records}

    @cached_property
    def settings_before(self) -> dict[str, str]:
        """The digests to compare the file's settings with. A failed run may have applied its own."""
        return settings.may_have(self.config, self.last.settings, self.last.unfinished.settings)

    @property
    def upgrades(self) -> bool:
        return self.last.settled is not None and self.last.settled.version != str(self.config.kubernetes.version)

    @property
    def asked_snapshot(self) -> str:
        return (self.config.restore and self.config.restore.snapshot) or ""

    @property
    def asked_volumes(self) -> str:
        """The request to restore volumes. With another restore of etcd, the same words are a new request."""
        if not (restore := self.config.restore) or not restore.volumes:
            return ""
        return " ".join([restore.volumes, str(self.restores), *sorted(restore.namespaces)])

    @property
    def restores(self) -> int:
        """Counts the requests to restore. Renumbered, the steps of a restore would run again."""
        planned = self.last.planned
        is_new = self.asked_snapshot not in ("", planned.snapshot, planned.latest)
        return planned.restores + int(is_new)

    @property
    def is_restoring(self) -> bool:
        return self.asked_snapshot not in ("", self.last.settled.snapshot if self.last.settled else "")

    @property
    def snapshot(self) -> str:
        """The snapshot to restore. Once one has been fetched for this request, `latest` goes on meaning that one."""
        if self.asked_snapshot != "latest":
            return self.asked_snapshot
        if self.last.fetched_restore == self.restores:
            return self.last.planned.latest or "latest"
        return self.newest_snapshot

    @cached_property
    def starts_afresh_for(self) -> list[str]:
        """The edits, before there is a cluster, for which every machine is recreated and every host is reset."""
        if self.last.has_cluster:
            return []
        now = founding_settings(self.config)
        return [path for path in now if self.last.fixed.get(path, now[path]) != now[path]]

    @cached_property
    def outdated(self) -> list[str]:
        """The machines that this run recreates or resets for a fresh start: its own, or one that failed halfway."""
        saved, before = self.last.machines, self.last.planned.before_fresh_start
        if self.starts_afresh_for:
            return [name for name in self.machines if name in saved]
        return [name for name in self.machines if before.get(name) and before[name] == saved.get(name)]

    def is_fixed_at(self, site: str) -> bool:
        """Tells whether a site's fixed settings hold. A later site's do once it may be linked, or is protected."""
        if site == self.config.founding_site or not self.last.has_cluster:
            return self.last.has_cluster
        stages = filter(None, (self.last.started, self.last.settled))
        return self.config.protect or any(stage.links or stage.protect for stage in stages)

    @cached_property
    def existing_machines(self) -> set[str]:
        """It has a machine whose join has failed too, as that may have become a voter of etcd."""
        return {*self.last.joined, *(self.last.access.machines if self.last.access else ())}

    @cached_property
    def rebuilds(self) -> Rebuilds:
        begun, done, values = self.last.rebuilds_begun, self.last.rebuilds_done, {}
        for name in self.machines:
            asked = self.config.maintenance.rebuild.get(name)
            if asked in self.last.planned.rebuilds.get(name, ()):  # undoing an edit must not cost the disk again
                asked = None
            if value := asked or begun.get(name):
                values[name] = value
        existing = {name: value for name, value in values.items() if name in self.existing_machines}
        return Rebuilds(
            values,
            due=[name for name, value in existing.items() if value != begun.get(name)],
            begun=[name for name, value in existing.items() if value == begun.get(name) and value != done.get(name)],
        )

    @cached_property
    def given_up(self) -> list[str]:
        """The nodes whose machines lose their protection, as every disk that it was for may be lost."""
        protected = (node for node in self.nodes if keeps_disks(self.config, node))
        return [node.name for node in protected if self.consent.gives_up_disks(node)]

    @cached_property
    def to_unprotect(self) -> list[str]:
        """The machines that a failed run made with a kept disk, and that have left the file without ever joining.

        Their disks are empty, but Pulumi deletes nothing that the state protects. So they stay for one more run.
        """
        last = self.last
        tried = last.unfinished.with_disks if last.unfinished.number else {}
        left = (name for name, node in tried.items() if node.keeps_disks and name not in self.node_records)
        return [name for name in left if last.has_machine(name) and not last.has_joined(name)]

    @property
    def departures(self) -> int:
        """How often any node has left the file. One that only a failed run had counts too."""
        return sum(self.planned.departures.values())

    @property
    def departed(self) -> frozenset[str]:
        """The nodes that this state has known, and that have left the file. No run removes any other."""
        return frozenset({*self.planned.departures, *self.leaving} - self.node_records.keys())

    def has_used(self, feature: str) -> bool:
        """Tells whether the file has, or has ever had, a feature that `_features` names."""
        return feature in self.planned.used

    @cached_property
    def planned(self) -> Planned:
        last = self.last.planned
        users, issued = _numbered_users(self.config, last)
        left = [node for node in last.settings if node not in self.node_records]
        is_off = self.config.maintenance.powered_off
        return Planned(
            departures=last.departures | {node: last.departures.get(node, 0) + 1 for node in [*left, *self._spared]},
            restores=self.restores,
            snapshot=self.asked_snapshot,
            latest=self.snapshot if self.asked_snapshot == "latest" else "",
            volumes=self.asked_volumes,
            volume_restores=last.volume_restores + int(self.asked_volumes not in ("", last.volumes)),
            settings={name: node.settings for name, node in self.node_records.items()},
            users=users if issued else None,
            users_issued=issued,
            users_terms=_terms(self.config),
            sites=settings_of_other_sites(self.config),
            allow_data_loss=self.consent.bound,
            used=sorted({*last.used, *_features(self.config, last.used)}),
            other_machines=sorted({*last.other_machines, *self.machines} - self.node_records.keys()),
            attempt=self._attempt,
            rebuilds=_earlier_rebuilds(self.rebuilds.values, self.last),
            fresh_starts=last.fresh_starts + int(bool(self.starts_afresh_for)),
            before_fresh_start=dict(self.last.machines) if self.starts_afresh_for else last.before_fresh_start,
            stops=last.stops + int(is_off and (not last.is_powered_off or bool(self.awake))),
            starts=last.starts if is_off else last.stops,
            keys=key_records(self.config, self.last, self.today),
            password=passwords.to_remember(self.config, self.last),
        )

    @cached_property
    def rotations(self) -> dict[Key, Rotation]:
        generations = {key: self.planned.keys.get(key, KeyRecord()).generation for key in Key}
        return {key: rotation_of(key, self.config, self.last, generations[key], self.holds) for key in Key}

    @property
    def _spared(self) -> list[str]:
        """The nodes whose rebuild was cut short and then undone. They may be out of the cluster by now."""
        tried, begun = self.last.unfinished.rebuilds, self.last.rebuilds_begun
        cut_short = (node for node, value in tried.items() if begun.get(node) != value)
        return [node for node in cut_short if node in self.node_records and node not in self.rebuilds.machines]

    @property
    def _attempt(self) -> Attempt:
        """Adds this edit to what unfinished runs may have done. With nothing to do, the record stays as it is."""
        last, earlier = self.last, self.last.unfinished
        tried = settings.tried(self.config, last.settings, earlier.settings)
        if not tried and not earlier.number:
            return last.planned.attempt
        with_disks = dict(earlier.with_disks)
        for name, node in self.node_records.items():
            had = with_disks.get(name) or last.nodes_with_disks.get(name)
            if node.disks != (had.disks if had else {}):
                with_disks[name] = with_disks_of(node, had)
        with_disks |= {name: node for name, node in last.nodes_with_disks.items() if name not in self.node_records}
        changed = (name for name in self.staying if self.node_records[name].settings != last.nodes[name].settings)
        return Attempt(
            number=last.finished_attempt + 1,
            settings=tried,
            reconfigured=sorted({*earlier.reconfigured, *changed}),
            with_disks=with_disks,
            rebuilds={name: self.rebuilds.values[name] for name in self.rebuilds.due if name in self.node_records},
        )

    @cached_property
    def stage(self) -> Stage:
        config = self.config
        return Stage(
            version=str(config.kubernetes.version),
            nodes=self.node_records,
            protect=config.protect,
            reboot=config.maintenance.reboot or "",
            rotation=config.admin.rotation,
            restores=self.restores,
            snapshot=self.asked_snapshot,
            ingress=config.ingress.controller,
            network_policy=config.kubernetes.network_policy,
            adopts=config.adopt,
            links=f"{config.hub} {config.wireguard.rotation}" if config.remote_sites else "",
            pod_security=dict(config.pod_security),
            schedules_on_control_planes=bool(config.kubernetes.schedule_on_control_planes),
            given_up=[node for node in self.given_up if node not in self.rebuilds.machines],  # those get new disks
        )

    def settled_without(self, skipped: Sequence[str]) -> Stage:
        """Returns the record of a run that is through, but for these nodes."""
        versions = {}
        if settled := self.last.settled:
            versions = dict.fromkeys(settled.nodes, settled.version) | settled.behind
        behind = {name: versions.get(name, self.stage.version) for name in skipped}
        return self.stage.model_copy(update={"behind": behind})


def _terms(config: StackConfig) -> dict[str, str]:
    return {
        name: f"{one.rotation} {one.expires or ''}" for name, one in config.users.items() if one.rotation or one.expires
    }


def _numbered_users(config: StackConfig, last: Planned) -> tuple[dict[str, int], int]:
    """A name or terms that come back get a new number, and so a new certificate, even if the old one is still there."""
    terms, issued = _terms(config), last.users_issued
    unchanged = [name for name in config.users if terms.get(name) == last.users_terms.get(name)]
    users = {name: number for name, number in (last.users or {}).items() if name in unchanged}
    for name in config.users:
        if name not in users:
            issued += 1
            users[name] = issued
    return users, issued


def _earlier_rebuilds(values: Mapping[str, str], last: Record) -> dict[str, list[str]]:
    earlier = {}
    for name, value in values.items():
        if used := {*last.planned.rebuilds.get(name, ()), last.rebuilds_begun.get(name, value)} - {value}:
            earlier[name] = sorted(used)
    return earlier


def _features(config: StackConfig, before: Sequence[str]) -> list[str]:
    """Names the features of the file whose steps must also take them away again."""
    network_policy = config.kubernetes.network_policy
    features: dict[str, object] = {
        "users": config.users,
        "podSecurity": config.pod_security,
        "kubeProxy": config.kubernetes.kube_proxy.given(),
        "networkPolicy": network_policy,
        "networkPolicy turned off": not network_policy and "networkPolicy" in before,
        "links": config.remote_sites,
        "nameservers": any(kind.nameservers(config) for kind in sites.kinds()),
        "volumes": config.backup.volumes,
        "rebootWindow": config.maintenance.reboot_window,
        "watcher": config.watcher,
        "autoscale": config.autoscales,
    }
    features |= {f"disks of {name}": pool.data_disks for name, pool in config.pools.items()}
    return [name for name, is_used in features.items() if is_used]
