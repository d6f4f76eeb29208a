"""etcd's snapshots, as the control planes list and take them."""

import asyncio
import re
from collections.abc import Iterable

from ..membership.observe import by
from ..membership.picture import Unknown
from ..ssh import client
from ..ssh.client import Host

_PROGRAM = "/var/lib/keelyard/bin/backup"


async def _run(host: Host, command: str) -> str:
    _, said = await client.run_as_root([host], command, "", print, patience=2, advice="")
    return said.strip()


async def take(host: Host) -> str:
    """Returns its name, or nothing from a machine that is no member."""
    return await _run(host, _PROGRAM)


async def listed(hosts: Iterable[Host]) -> tuple[list[str], dict[str, str]]:
    """The names from these machines and from the bucket, oldest first. Also, by machine, why some may be missing."""
    deadline, command = asyncio.get_running_loop().time() + 150, f"sh -c '{_PROGRAM} list 2>&1'"
    asked = {host.alias: asyncio.ensure_future(by(deadline, _run(host, command))) for host in hosts}
    names, gaps = set[str](), {}
    for alias, question in asked.items():
        answer = await question
        for line in [answer.reason] if isinstance(answer, Unknown) else answer.splitlines():
            if re.fullmatch(r"\S+-\d{8}-\d{6}", line):
                names.add(line)
            else:
                gaps[alias] = line
    return sorted(names, key=lambda name: (name.split("-")[-2:], name)), gaps
