"""The end of a run: it fails for what the run changed, and warns about the rest."""

import asyncio
from collections.abc import Collection, Sequence

from ...failure import Failure
from ..access import Access
from ..membership.picture import Unknown
from ..over_ssh import ApiOverSsh
from . import findings, survey
from .finding import ADDONS, API, ETCD, INGRESS, Finding
from .probes import probe

_PATIENCE = 240
_SETTLING = 20  # seconds, for add-ons that this run didn't change, but whose pods it may have moved
_SHARED = (ADDONS, INGRESS)  # any node or add-on that is broken can break these


def blame(found: Sequence[Finding], changed: Collection[str]) -> tuple[list[Finding], list[Finding]]:
    """What the run must answer for, and the rest. `changed` has the subjects that it touched."""
    was_broken = any(finding.is_wrong and finding.subject not in changed for finding in found)
    ours = [f for f in found if f.is_wrong and f.subject in changed and not (was_broken and f.subject in _SHARED)]
    return ours, [finding for finding in found if finding not in ours]


def _fail(ours: Sequence[Finding]) -> Failure:
    lines = [*map(str, ours[:8]), *([f"There are {len(ours) - 8} more."] if ours[8:] else [])]
    return Failure("\n".join([*lines, "All changes are made. Once this is mended, run pulumi up to look again."]))


def _touched(access: Access, seen: survey.Survey, changed: Collection[str], began: str) -> set[str]:
    """A node that was NotReady before the run began is not the run's doing, whatever it did there."""
    nodes = () if isinstance(seen.picture.nodes, Unknown) else seen.picture.nodes.values()
    touched = {*changed} - {node.name for node in nodes if not node.is_ready and node.since and node.since < began}
    return {API, *touched, *[ETCD] * (not touched.isdisjoint(access.control_planes))}


async def verify(access: Access, api: ApiOverSsh, changed: Collection[str], began: str) -> list[Finding]:
    """Returns the warnings. `changed` names nodes, and has ADDONS and INGRESS if they changed."""
    clock = asyncio.get_running_loop().time
    start, members = clock(), None
    api.shell.say("looking at the nodes, etcd, the add-ons and ingress")
    while True:
        seen = await survey.of_cluster(access, api, clock() + 60, members)
        touched = _touched(access, seen, changed, began)
        nodes = [name for name in access.nodes if name in touched]
        ours, others = blame(list(findings.of_cluster(access, seen)), touched)
        may_settle = {finding.subject for finding in others if finding.is_wrong} in ({ADDONS}, {ADDONS, INGRESS})
        if not ours and not (nodes and may_settle and clock() < start + _SETTLING):
            break
        if ours and clock() > start + _PATIENCE:
            raise _fail(ours)
        only_pods_are_late = all(finding.subject in _SHARED for finding in (*ours, *others))
        members = seen.picture.members if only_pods_are_late else None
        await asyncio.sleep(1)
    if not nodes or isinstance(seen.picture.nodes, Unknown):
        return others

    api.shell.say("trying the pod network")
    was_broken = any(finding.is_wrong for finding in others)
    peers = [name for name, node in seen.picture.nodes.items() if node.is_ready and name not in nodes]
    tried = await probe(access, api, nodes, peers, dns_patience=3 if was_broken else 90)
    ours, others = blame([*others, *tried], touched if was_broken else {*touched, ADDONS})
    if ours:
        raise _fail(ours)
    return others
