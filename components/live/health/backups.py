"""etcd's snapshots, as the control planes take them, and as they and the holders of copies list them."""

import asyncio
import re
from collections.abc import Container, Iterable

from ...config.operations import SNAPSHOT_NAME
from ...ssh import client
from ...ssh.client import SshHost
from ..access import Access
from ..membership.observe import by
from ..membership.picture import Unknown

_PROGRAM = "/var/lib/keelyard/bin/backup"
_HOLDER = "/var/lib/keelyard/bin/holder"
_HOLDERS_FIRST_LINE = "keelyard:answer"


async def _run(host: SshHost, command: str) -> str:
    _, said = await client.run_as_root([host], command, "", print, patience=2, advice="")
    return said.strip()


async def take(host: SshHost) -> str:
    """Returns its name, or nothing from a machine that is no member."""
    return await _run(host, _PROGRAM)


def oldest_first(names: Iterable[str]) -> list[str]:
    return sorted(set(names), key=lambda name: (name.split("-")[-2:], name))


async def listed(
    control_planes: Iterable[SshHost], holders: Iterable[SshHost] = ()
) -> tuple[list[str], dict[str, str]]:
    """Returns the names on these machines and in the bucket, oldest first, and by machine why some may be missing."""
    deadline = asyncio.get_running_loop().time() + 150
    commands = [(host, f"sh -c '{_PROGRAM} list 2>&1'") for host in control_planes]
    commands += [(host, f"sh -c 'echo snapshots | {_HOLDER}'") for host in holders]
    asked = {host.alias: asyncio.ensure_future(by(deadline, _run(host, command))) for host, command in commands}
    names, gaps = [], {}
    for alias, question in asked.items():
        answer = await question
        for line in [answer.reason] if isinstance(answer, Unknown) else answer.splitlines():
            if re.fullmatch(SNAPSHOT_NAME, line):
                names.append(line)
            elif line != _HOLDERS_FIRST_LINE:
                gaps[alias] = line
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
