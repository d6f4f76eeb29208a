"""What `keelyard status` adds for autoscaled pools."""

import asyncio
import datetime as dt
from collections.abc import Iterator, Mapping

from ...live.access import Access
from ...live.health import survey
from ...live.health.finding import UP_IF_FAILED, Finding
from ...live.membership.api import Api, or_unknown
from ...live.membership.picture import LiveNode, Unknown
from ...poll import now
from . import reports
from .joiner import marks
from .reports import JoinersReport

SUBJECT = "autoscaling"
_SECONDS = 10
_SILENCE = dt.timedelta(seconds=90)
_TIME_TO_START = dt.timedelta(minutes=3)
_DELETE_IT = "drain it and delete its server in Hetzner's console. The autoscaler makes another if pods need one"


async def ask(api: Api) -> tuple[JoinersReport | Unknown, Mapping[str, str] | Unknown]:
    return await asyncio.gather(reports.of_joiner(api), reports.of_autoscaler(api))


def _of_joiner(report: JoinersReport, moment: dt.datetime) -> Iterator[Finding]:
    if not report.holder or moment - dt.datetime.fromisoformat(report.renewed) > _SILENCE:
        remedy = f"Run `keelyard repair`, or see `journalctl -u {marks.NAME}` on a control plane."
        yield Finding(SUBJECT, "No control plane's joiner is at work, so no new server can join.", remedy)
        return
    if report.error:
        remedy = "If Hetzner refuses the token, set a new hcloud:token and run `pulumi up`."
        yield Finding(SUBJECT, f"The joiner on {report.holder} can't do its work.", remedy, quoted=report.error)
    for name, said in report.failures.items():
        remedy = "It is tried again each minute. Correct what it names, or delete its server in Hetzner's console."
        yield Finding(name, "It has failed to join.", remedy, quoted=said)
    for name in report.outdated:
        yield Finding(name, "It has older settings than its pool.", f"{UP_IF_FAILED} If not, {_DELETE_IT}.")
    for pool, server_type, location in report.sold_out:
        found = f"Hetzner lists {server_type} as sold out in {location}, so the pool {pool} may not grow there."
        yield Finding(SUBJECT, found, "Wait, or give the pool another type or more locations.", is_wrong=False)


def findings(
    report: JoinersReport | Unknown,
    refusals: Mapping[str, str] | Unknown,
    nodes: Mapping[str, LiveNode],
    moment: dt.datetime,
) -> Iterator[Finding]:
    for node in (node for node in nodes.values() if node.is_autoscaled and not node.is_ready):
        if moment - dt.datetime.fromisoformat(node.since or node.created) > _TIME_TO_START:
            yield Finding(node.name, "Its Node is NotReady.", f"If it stays so, {_DELETE_IT}.", quoted=node.message)
    if isinstance(report, Unknown) or isinstance(refusals, Unknown):
        reason = next(part.reason for part in (report, refusals) if isinstance(part, Unknown))
        yield Finding(SUBJECT, "It could not be seen.", "Look again with `keelyard status`.", quoted=reason)
        return
    yield from _of_joiner(report, moment)
    for group, said in refusals.items():
        if said:
            cause = ", as the type is sold out" if "resource_unavailable" in said else ""
            remedy = "It tries again by itself. Another type or more locations may help."
            yield Finding(SUBJECT, f"The autoscaler could not add a server to {group}{cause}.", remedy, quoted=said)


async def look(access: Access, nodes: Mapping[str, LiveNode], moment: dt.datetime) -> list[Finding]:
    deadline = now() + _SECONDS
    answers = await or_unknown(deadline, ask(await survey.reach(access, deadline)))
    report, refusals = (answers, answers) if isinstance(answers, Unknown) else answers
    return list(findings(report, refusals, nodes, moment))
