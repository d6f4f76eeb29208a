"""All that `keelyard status` looks at and finds, in whichever form it is then told.

It is the survey that runs and previews share, and the checks that only a person can act on.
"""

import asyncio
import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ...poll import now
from ..access import Access
from ..membership.actions import known_or
from ..membership.api import ApiOverSsh, or_unknown
from ..membership.picture import NOT_ASKED, Picture, Unknown
from . import apps, certificates, findings, keys, protection, space, survey, updates, volumes
from .apps import Apps
from .finding import API, EVERY_SOURCE, INGRESS, Finding
from .machines import Facts
from .survey import Survey


@dataclass(frozen=True)
class Whole:
    survey: Survey
    apps: Apps | Unknown = NOT_ASKED
    served: Sequence[certificates.Served] | Unknown = ()
    volume_backups: protection.VolumeBackups | Unknown | None = None
    is_blind: bool = False  # a watcher could not learn what the cluster should be

    @classmethod
    def unseen(cls, reason: str) -> "Whole":
        unknown = Unknown(reason)
        return cls(Survey(Picture(unknown, unknown, unknown, unknown, unknown, unknown)), is_blind=True)

    def by_an_old_description(self) -> "Whole":
        """A watcher's own file has no objects, and may lack nodes."""
        objects = Unknown(
            "No control plane told the watcher what to expect. If the last `pulumi up` failed, repeat it."
        )
        return replace(self, survey=replace(self.survey, objects=objects), is_blind=True)

    @property
    def now(self) -> dt.datetime:
        """The time by the cluster's clock."""
        return dt.datetime.now(dt.UTC) + dt.timedelta(seconds=self.survey.picture.clock_lead)


async def _more(access: Access, api: ApiOverSsh, deadline: float) -> Whole:
    """Asks in turn. sshd allows ten sessions on a connection, the survey takes nine, and each more costs a login."""
    running = await or_unknown(deadline, apps.look(access, api))
    notes = await or_unknown(deadline, protection.look(access, api))
    return Whole(Survey(Picture()), running, await or_unknown(deadline, certificates.look(access, api)), notes)


async def _through_api(access: Access, deadline: float) -> Whole:
    api = await survey.reach(access, deadline)
    seen, more = await asyncio.gather(survey.through(access, api, deadline, "volumes"), _more(access, api, deadline))
    return replace(more, survey=seen)


async def look(access: Access, seconds: float) -> Whole:
    """What has not answered within that time is `Unknown`."""
    whole, machines = await asyncio.gather(
        _through_api(access, now() + seconds), survey.of_machines(access, access.machines, seconds)
    )
    return replace(whole, survey=replace(whole.survey, machines=machines))


def _of_cluster(access: Access, whole: Whole, price: volumes.Price | Unknown) -> Iterator[Finding]:
    picture = whole.survey.picture
    parts = {"Volumes": picture.volumes, "Pods": whole.apps, "volume backups": whole.volume_backups}
    for subject, part in {**parts, "Certificates": whole.served}.items():
        if isinstance(part, Unknown) and part != NOT_ASKED:
            yield Finding(subject, "They could not be seen.", "Look again with `keelyard status`.", quoted=part.reason)
    yield from apps.findings(access, whole.apps, whole.now) if isinstance(whole.apps, Apps) else ()
    if INGRESS not in known_or(whole.survey.paths, {}):  # or that it doesn't answer has been said
        yield from certificates.of_unread(known_or(whole.served, ()))
    if not isinstance(whole.volume_backups, Unknown):
        yield from protection.of_volumes(access, picture, whole.volume_backups, whole.now)
    yield from volumes.findings(picture, price)


def found_in(access: Access, whole: Whole, price: volumes.Price | Unknown = NOT_ASKED) -> list[Finding]:
    """Lists the faults, and then the advice."""
    seen = whole.survey
    found = findings.of_everything(access, seen)
    if access.is_powered_off:
        return found
    if not isinstance(seen.picture.nodes, Unknown):
        found += _of_cluster(access, whole, price)
    found += certificates.of_served(access, known_or(whole.served, ()), whole.now)
    found += certificates.of_people(access, whole.now)
    found += keys.findings(access, seen.picture, whole.now.date())
    found += space.findings(seen)
    found += protection.of_snapshots(access, seen.machines)
    found += updates.of_machines(seen.machines)
    found += updates.of_kubernetes(access.version, whole.now.date())
    return sorted(found, key=lambda finding: not finding.is_wrong)


def unseen_sources(access: Access, whole: Whole) -> set[str]:
    """Returns the sources of findings that this look has not seen whole."""
    seen, looks = whole.survey, whole.survey.machines
    if access.is_powered_off or whole.is_blind:
        return {EVERY_SOURCE}
    checked = {name for name, one in looks.items() if isinstance(one, Facts) and not (one.is_busy or one.was_cut_short)}
    unseen = set(access.machines) - checked
    parts = (*vars(seen.picture).values(), *vars(seen).values(), *vars(whole).values())
    if any(isinstance(part, Unknown) and part != NOT_ASKED for part in parts):
        unseen.add(API)
    if isinstance(whole.served, Unknown) or any(one.ends is None for one in whole.served):
        unseen.add(INGRESS)
    return unseen
