"""Decides whether a run may begin: from the file, the last record, and what the live cluster answers."""

import datetime as dt
import os
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pulumi
from pulumi import Resource, ResourceOptions

from .config import Problem, StackConfig, checks
from .config.errors import refuse
from .config.extends import naming_places
from .engine import records
from .engine.behind import Behind
from .engine.declare import Steps
from .engine.inputs import Inputs
from .engine.keyring import KeyRing
from .engine.ledger import Ledger
from .engine.private import SavedResources
from .engine.site import Parts, Request
from .engine.stack_file import ClusterArgs
from .engine.summary import Summary
from .features.adopt.report import survey
from .features.apps.edit import plan_apps, read_apps
from .features.guards.of_edit import conflicts, enforce, guards_of, with_consent
from .features.older_state.steps import with_age_checked
from .features.power import guards as power
from .features.power.plan import is_starting
from .features.restore.steps import with_newest_snapshot
from .features.rotation.holds import with_holds
from .features.state_copy.steps import StateCopy
from .features.talos import guards as talos
from .features.volumes.steps import with_volumes_looked_up
from .history import migrate
from .history.edit import Edit
from .history.reading import read_record
from .history.saved import Saved
from .kubeadm.identity import Identity
from .kubeadm.preview import Look, begin_look, warn_of_cluster
from .plan import Plan


@dataclass(frozen=True)
class Approved:
    """A run that nothing has refused. Nothing is declared yet.

    :param name: The cluster's name in Pulumi.
    :param options: What the cluster's own resource needs.
    :param adopted: The keys of the cluster that this run adopts.
    """

    name: str
    edit: Edit
    plan: Plan
    saved: Saved
    parts: Parts
    options: ResourceOptions
    adopted: Identity | None

    @contextmanager
    def announcing(self) -> Iterator[None]:
        """Says the plan, and what the sites and the steps add to it as they are declared."""
        summary = self.parts.add(Summary())
        with summary.collecting(self.edit):
            for sentence in self.plan.sentences:
                summary.say(sentence)
            for sentence in self.plan.warnings:
                pulumi.log.warn(sentence)
            if look := self.parts.find(Look):
                warn_of_cluster(look)
            yield

    def begin(self, cluster: Resource) -> Request:
        """Saves the run's first record, and returns what the sites and the steps are given."""
        edit, last = self.edit, self.edit.last
        planned = records.save_planned(self.name, edit, cluster)
        access = last.access or migrate.logins_to_workers(last, self.saved)
        has_api = bool(last.access) and not edit.is_restoring and not last.planned.is_powered_off
        behind = Behind(last, None if is_starting(edit) else access, asks_cluster=has_api)  # off is not yet down
        self.parts.add(behind)
        ledger = Ledger(self.name, last.due, cluster, last.resources)
        steps = Steps(edit.config.name, self.saved, Inputs(self.saved, last, behind), ledger, planned)
        keys = KeyRing(self.name, edit, self.saved, cluster)
        return Request(self.name, edit, edit.nodes, self.saved, keys, steps, cluster, self.parts)


def _old_names(opts: ResourceOptions | None) -> list[str]:
    aliases = (opts and opts.aliases) or []
    return [str(alias.name) if isinstance(alias, pulumi.Alias) else str(alias).rpartition("::")[2] for alias in aliases]


def approve(name: str, settings: StackConfig | ClusterArgs, opts: ResourceOptions | None) -> Approved:
    """Raises `ConfigError` with all that speaks against the run."""
    config = settings.config() if isinstance(settings, ClusterArgs) else settings
    with naming_places(config.origin.places):
        return _approve(name, config, opts)


def _approve(name: str, config: StackConfig, opts: ResourceOptions | None) -> Approved:
    refuse([*checks.problems(config), *checks.unknown_kubelet_fields(config), *_shell_problems()])
    saved, parts = Saved(SavedResources()), Parts()
    name = saved.known_name(name, config.name, _old_names(opts))
    if (apps := read_apps(config, name, saved)) is not None:
        parts.add(apps)
    refuse(conflicts(config, apps.objects.values() if apps else ()))
    edit = Edit(config, read_record(saved, name, config))
    refuse(talos.problems_before_all(edit))
    adopted = survey(edit, saved)
    edit = with_holds(power.with_awake_machines(with_consent(edit)))
    today = dt.datetime.now(dt.UTC).date()
    plan = Plan.of(edit, today)
    refuse(plan.refusals)
    checked = with_age_checked(edit)
    if look := begin_look(name, edit, saved):  # after that question, as the whole run waits for its answer
        parts.add(look)
    edited_apps = plan_apps(edit, name, apps, saved, parts) if apps is not None else None
    if edited_apps:
        power.refuse_edited_apps(edit)
    enforce([*guards_of(edit, edited_apps), *talos.guards_of(edit)], edit.last.access)
    resolved = with_volumes_looked_up(with_newest_snapshot(checked))
    if resolved is not edit:  # the preview must say what the cluster has answered
        edit, plan = resolved, Plan.of(resolved, today)
    options = ResourceOptions(depends_on=list(config.origin.sources))
    if config.backup.password:
        options.transformations = [parts.add(StateCopy()).note]
    return Approved(name, edit, plan, saved, parts, ResourceOptions.merge(opts, options), adopted)


def _agent_answers(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as agent:
        try:
            return agent.connect_ex(path) == 0
        except OSError:
            return False


def _shell_problems() -> Iterator[Problem]:
    """Finds mistakes in the shell that runs Pulumi."""
    if (path := os.environ.get("SSH_AUTH_SOCK")) and not _agent_answers(path):
        found = f"points at {path}, where no agent answers, and Pulumi's command provider stops at that"
        yield Problem("SSH_AUTH_SOCK", f"{found}. Keelyard needs no agent: run `unset SSH_AUTH_SOCK`")
    for program in ("ssh", "ssh-agent", "bash"):
        if not shutil.which(program):
            yield Problem(program, "is not on PATH, and some steps run it on this computer. Install it")
