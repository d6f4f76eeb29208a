"""Works out what an edit of the apps takes away, and remembers it until a run has dealt with it."""

import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

from ...digest import digest
from .files import Identity


class Release(NamedTuple):
    """A chart as Helm has installed it."""

    namespace: str
    name: str


@dataclass(frozen=True)
class Plan:
    """Kept in the state as JSON, so fields are only ever added, with a default.

    A run can fail between any two steps, and the file may then be edited again. So a plan carries over all that the
    last one has not finished.
    """

    revision: int = 0  # the steps run when this changes
    fingerprint: str = ""
    objects: list[Identity] = field(default_factory=list)
    releases: list[Release] = field(default_factory=list)
    chart_digests: dict[str, str] = field(default_factory=dict)
    changed_charts: list[str] = field(default_factory=list)
    leaving_objects: list[Identity] = field(default_factory=list)
    leaving_releases: list[Release] = field(default_factory=list)
    returning_objects: list[Identity] = field(default_factory=list)  # listed again, after a run may have removed them
    held: list[str] = field(default_factory=list)  # resources that stay declared, or Pulumi would delete their objects

    @classmethod
    def read(cls, text: str | None) -> "Plan":
        record = json.loads(text or "{}")
        for key in ("objects", "leaving_objects", "returning_objects"):
            record[key] = [Identity(*one) for one in record.get(key, ())]
        for key in ("releases", "leaving_releases"):
            record[key] = [Release(*one) for one in record.get(key, ())]
        return cls(**{key: value for key, value in record.items() if key in cls.__dataclass_fields__})

    def text(self) -> str:
        return json.dumps(asdict(self))


@dataclass(frozen=True)
class LastApps:
    """What the stack's state has of the apps."""

    plan: Plan
    finished: int  # the last revision whose steps all ran, or 0
    objects: Collection[Identity]
    unlisted: Mapping[str, Identity]  # those that the file no longer has, by the name of their resource
    releases: Collection[Release]


def next_plan(saved: LastApps, objects: Collection[Identity], charts: Mapping[Release, str], restores: int) -> Plan:
    """Returns the last plan itself if it is finished and still true. `charts` has a digest of each one's settings."""
    last, fingerprint = saved.plan, digest([sorted(objects), sorted(charts.items()), restores])
    is_finished = saved.finished == last.revision
    if is_finished and fingerprint == last.fingerprint:
        return last
    unfinished = Plan() if is_finished else last

    known_objects = {*saved.unlisted.values(), *last.objects, *unfinished.leaving_objects}
    known_releases = {*saved.releases, *last.releases, *unfinished.leaving_releases}
    chart_digests = {release.name: settings for release, settings in charts.items()}
    changed = {name for name, settings in chart_digests.items() if last.chart_digests.get(name) != settings}
    maybe_removed = {*last.leaving_objects, *unfinished.returning_objects}
    plan = Plan(
        revision=last.revision + 1,
        fingerprint=fingerprint,
        objects=sorted(objects),
        releases=sorted(charts),
        chart_digests=chart_digests,
        changed_charts=sorted(changed | (chart_digests.keys() & unfinished.changed_charts)),
        leaving_objects=sorted(known_objects.difference(objects)),
        leaving_releases=sorted(known_releases.difference(charts)),
        returning_objects=sorted(maybe_removed.intersection(objects, saved.objects)),
    )
    # Until a plan has been finished, Pulumi may have objects that no release has told it to retain.
    return plan if saved.finished else replace(plan, held=sorted(saved.unlisted))
