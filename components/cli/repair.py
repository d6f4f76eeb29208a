"""`keelyard repair`: shows the drift, asks, mends it, and looks again."""

import asyncio
import sys
import time
from collections.abc import Callable, Sequence

from ..failure import Failure
from ..live.access import Access
from ..live.health import findings, survey
from ..live.health.finding import ABOVE, API, Finding
from ..live.health.machines import look_at
from ..live.health.repair import mend_cluster, mend_machine
from ..ssh.shell import Shell
from .status import PATIENCE

_SETTLING = 120  # seconds


async def _look(access: Access) -> list[Finding]:
    return [f for f in findings.of_everything(access, await survey.of_everything(access, PATIENCE)) if f.is_wrong]


async def _settled(access: Access, is_awaited: Callable[[Finding], bool]) -> list[Finding]:
    deadline = time.monotonic() + _SETTLING
    while any(map(is_awaited, found := await _look(access))) and time.monotonic() < deadline:
        await asyncio.sleep(1)
    return found


async def _mend_one(access: Access, name: str, own: Sequence[Finding]) -> None:
    """A control plane must be healthy again before the next is touched."""
    await mend_machine(access, Shell("repair", lambda phase: print(f"{name}: {phase}")), name, own)
    deadline = time.monotonic() + _SETTLING
    if any(finding.mend and "/manifests/" in finding.mend.target for finding in own):
        await asyncio.sleep(5)  # until the kubelet has seen it
        while (failing := (await look_at(access, name)).failing) and time.monotonic() < deadline:
            await asyncio.sleep(1)
        if failing and name != access.control_planes[-1]:
            raise Failure(f"{', '.join(failing)} on {name} is still not healthy, so nothing more was touched.")


async def _mend(access: Access, before: Sequence[Finding]) -> list[Finding]:
    for name in access.machines:
        await _mend_one(access, name, [finding for finding in before if finding.subject == name])
    await mend_cluster(access, Shell("repair", print), before)
    print("Looking again.")
    # Waiting won't help with what had neither a mend nor a cause that had one.
    lasting = {(f.subject, f.remedy) for f in before if not f.mend and f.remedy != ABOVE and f.subject != API}
    if any(finding.mend and finding.subject in access.hubs for finding in before):  # it may be what cut those off
        lasting = {(subject, remedy) for subject, remedy in lasting if subject not in access.links}
    return await _settled(access, lambda finding: (finding.subject, finding.remedy) not in lasting)


def _is_agreed() -> bool:
    if not sys.stdin.isatty():
        print("Nothing was changed. Run `keelyard repair --yes` to do this.")
        return False
    try:
        return input("Do this? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def repair(access: Access, yes: bool) -> int:
    """Shows what differs from what the last `pulumi up` applied, and puts it back."""
    found = asyncio.run(_look(access))
    if plan := [f"{one.subject}: {one.found} -> {one.mend.verb} {one.mend.target}" for one in found if one.mend]:
        print(*plan, sep="\n")
        if not (yes or _is_agreed()):
            return 1
        found = asyncio.run(_mend(access, found))
    print(*(["This is left:", *map(str, found)] if found else ["Nothing is wrong."]), sep="\n")
    return int(bool(found))
