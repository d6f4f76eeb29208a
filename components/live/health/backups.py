"""Takes etcd's snapshots, and lists those on the control planes, on the holders of copies and in the bucket."""

import asyncio
import re
from collections.abc import Container, Iterable

from ...config.operations import SNAPSHOT_NAME
from ...poll import now
from ...ssh.client import SshHost
from ...ssh.shell import Shell
from ..access import Access
from ..membership.api import or_unknown
from ..membership.picture import Unknown

_PROGRAM = "/var/lib/keelyard/bin/backup"
_HOLDER = "/var/lib/keelyard/bin/holder"
_HOLDERS_FIRST_LINE = "keelyard:answer"


async def _run(host: SshHost, command: str) -> str:
    _, said = await Shell("backup", print, patience=2, shared=False).send([host], command, "")
    return said.strip()


async def take(host: SshHost) -> str:
    """Takes a snapshot, and returns its name, or nothing from a machine that is no member."""
    return await _run(host, _PROGRAM)


def oldest_first(names: Iterable[str]) -> list[str]:
    return sorted(set(names), key=lambda name: (name.split("-")[-2:], name))


async def listed(
    control_planes: Iterable[SshHost], holders: Iterable[SshHost] = ()
) -> tuple[list[str], dict[str, str]]:
    """Returns the names on these machines and in the bucket, oldest first, and by machine why some may be missing."""
    deadline = now() + 150
    commands = [(host, f"sh -c '{_PROGRAM} list 2>&1'") for host in control_planes]
    commands += [(host, f"sh -c 'echo snapshots | {_HOLDER}'") for host in holders]
    answers = await asyncio.gather(*(or_unknown(deadline, _run(host, command)) for host, command in commands))
    names, gaps = [], {}
    for (host, _), answer in zip(commands, answers, strict=True):
        for line in [answer.reason] if isinstance(answer, Unknown) else answer.splitlines():
            if re.fullmatch(SNAPSHOT_NAME, line):
                names.append(line)
            elif line != _HOLDERS_FIRST_LINE:
                gaps[host.alias] = line
    return oldest_first(names), gaps


async def candidates(access: Access, staying: Container[str], *, has_bucket: bool) -> tuple[list[str], dict[str, str]]:
    """Lists what `latest` is chosen from before a run, on the control planes that stay and on the holders.

    Only a control plane can list the bucket. If none does, the holders' names don't count: the bucket may have newer.
    """
    control_planes = [name for name in access.control_planes if name in staying]
    names, gaps = await listed(map(access.host, control_planes), map(access.host, access.holders))
    if has_bucket and all(name in gaps for name in control_planes):
        return [], gaps
    return names, gaps
