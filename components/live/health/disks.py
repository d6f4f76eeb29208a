"""Before a drained node's machine is deleted under a data disk that outlives it."""

from collections.abc import Iterable
from contextlib import suppress

from ...ssh.client import Say, Unreachable
from ...ssh.shell import Shell
from ..access import Access


async def flush_disks(access: Access, nodes: Iterable[str], say: Say) -> None:
    for name in (name for name in nodes if name in access.logins):
        with suppress(Unreachable):
            await Shell("flush", say, patience=0).on(access.host(name), "live/health/scripts/flush.sh")
