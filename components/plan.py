"""All that a preview says or refuses from the stack file and the last record alone. It needs no engine."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass

from .addons import plan as addons
from .config import Problem
from .config.checks import network
from .config.version import end_of_life_warning
from .features.adopt import plan as adopt
from .features.autoscaling import plan as autoscaling
from .features.disks import plan as disks
from .features.links import plan as links
from .features.power import plan as power
from .features.reboots import plan as reboots
from .features.rebuild import plan as rebuild
from .features.resolvers import plan as resolvers
from .features.restore import plan as restore
from .features.rotation import plan as rotation
from .features.talos import plan as talos
from .features.users import plan as users
from .features.volumes import plan as volumes
from .history import describe, leads, refusals, unreached
from .history.edit import Edit


def _risky_choices(edit: Edit) -> Iterator[str]:
    config = edit.config
    yield from network.warnings(edit.nodes)
    if config.ingress.controller == "nginx" and not config.join:
        yield "ingress-nginx is retired upstream and gets no security fixes. Remove `ingress.controller` for Traefik."


_REFUSALS = (
    refusals.changed_fixed_settings,
    refusals.protected_fresh_start,
    refusals.new_sites,
    links.refusals,
    refusals.new_version,
    adopt.refusals,
    power.refusals,
    reboots.refusals,
    restore.refusals,
    volumes.refusals,
    rotation.refusals,
    talos.refusals,
    autoscaling.refusals,
    refusals.changed_nodes,
    refusals.leaving_nodes,
    disks.refusals,
    refusals.unknown_forced_nodes,
    rebuild.refusals,
    users.refusals,
    refusals.older_defaults,
)
_SENTENCES = (
    power.sentences,
    restore.sentences,
    volumes.sentences,
    describe.unfinished_steps,
    rebuild.sentences,
    adopt.sentences,
    describe.fresh_start,
    describe.arrivals,
    describe.changes_to_members,
    rotation.sentences,
    users.sentences,
    reboots.sentences,
    describe.departures,
    talos.sentences,
    autoscaling.sentences,
    disks.sentences,
    resolvers.sentences,
    describe.changed_settings,
    describe.lone_machine,
    addons.sentences,
    links.sentences,
)
_WARNINGS = (reboots.warnings, rebuild.warnings, unreached.warnings, addons.warnings, talos.warnings, _risky_choices)


@dataclass(frozen=True)
class Plan:
    """A plan that refuses says nothing else."""

    refusals: tuple[Problem, ...] = ()
    sentences: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(cls, edit: Edit, today: dt.date) -> "Plan":
        # Under another name every node would look new, so that refusal stands alone.
        problems = [*refusals.new_name(edit)] or [problem for check in _REFUSALS for problem in check(edit)]
        if problems:
            return cls(tuple(problems))
        sentences = dict.fromkeys(sentence for say in _SENTENCES for sentence in say(edit))
        warnings = [warning for warn in _WARNINGS for warning in warn(edit)]
        if end_of_life := end_of_life_warning(edit.config.kubernetes.version, today):
            warnings.append(end_of_life)
        return cls((), tuple(leads.danger_first(sentences)), tuple(warnings))
