"""etcd's snapshots, as the control planes list and take them."""

import asyncio
from collections.abc import Iterable

from ..membership.observe import by
from ..membership.picture import Unknown
from ..ssh import client
from ..ssh.client import Host

_PROGRAM = "/var/lib/keelyard/bin/backup"


async def _run(host: Host, argument: str) -> str:
    _, said = await client.run_as_root([host], f"{_PROGRAM} {argument}", "", print, patience=0, advice="")
    return said.strip()


async def take(host: Host) -> str:
    """Returns its name."""
    return await _run(host, "by-hand")


async def listed(hosts: Iterable[Host]) -> tuple[list[str], dict[str, Unknown]]:
    """The names from these machines and from the bucket, oldest first, and the machines that could not tell."""
    deadline = asyncio.get_running_loop().time() + 150
    asked = {host.alias: asyncio.ensure_future(by(deadline, _run(host, "list"))) for host in hosts}
    answers = {alias: await answer for alias, answer in asked.items()}
    names = {name for answer in answers.values() if isinstance(answer, str) for name in answer.split()}
    silent = {alias: answer for alias, answer in answers.items() if isinstance(answer, Unknown)}
    return sorted(names, key=lambda name: (name.split("-")[-2:], name)), silent
