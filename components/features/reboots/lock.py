"""Keeps scheduled reboots from overlapping a run."""

import asyncio
from collections.abc import Sequence
from functools import partial

from pulumi import Output, Resource, log, runtime

from ...failure import Failure
from ...live.access import Access
from ...live.membership import lease
from ...live.membership.picture import Unknown
from ...poll import Poll, now
from ...ssh.client import Say
from ...ssh.shell import Shell

_LONGEST_WAIT = 1800
_COORDINATORS_LEASE = 120


class Lock:
    """Holds the Lease from the first step that runs, so an `up` that changes nothing asks nothing."""

    def __init__(self, access: Access | None) -> None:
        self._access = access
        self._is_over = False
        self._taking: asyncio.Future[None] | None = None
        self._renewing: asyncio.Future[None] | None = None

    def follow(self, access: Output[str]) -> None:
        """Follows this run's logins. It may give the cluster other control planes, or another way in."""
        access.apply(lambda kept: setattr(self, "_access", Access.read(kept)))

    async def _hold(self, seconds: int = lease.SECONDS) -> str | Unknown:
        assert self._access
        api = self._access.api(Shell("lock", patience=0))
        return await api.ask(partial(lease.hold, seconds=seconds), 45, to_log_in=10)

    async def _take(self, say: Say) -> None:
        go_on_without = now() + 10
        async for _ in Poll(_LONGEST_WAIT, pause=1):  # a coordinator rests for longer between two nodes
            holder = await self._hold()
            if holder and isinstance(holder, str):
                say(f"waiting for {holder}")
                go_on_without = now() + _COORDINATORS_LEASE  # the node that reboots may be the one that was asked
            elif not holder or now() > go_on_without:
                break
        else:
            raise Failure("A scheduled reboot still holds the cluster. See `keelyard status`, and run pulumi up again.")
        if isinstance(holder, Unknown):  # the run may be what fixes the API, and without it no reboot begins
            log.warn(f"This run could not yet take the Lease that keeps scheduled reboots away: {holder.reason}")
        self._renewing = asyncio.ensure_future(self._renew())

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(20)
            await self._hold()

    async def take(self, say: Say) -> None:
        if self._access and not self._is_over:
            self._taking = self._taking or asyncio.ensure_future(self._take(say))
            await self._taking

    def release_after(self, last: Sequence[Resource]) -> None:
        """Releases the Lease once these resources are done. After a failure it runs out by itself."""

        async def release(_: object) -> None:
            self._is_over = True
            if self._renewing:
                self._renewing.cancel()
                await self._hold(1)

        if not runtime.is_dry_run():
            _: Output[None] = Output.all(*(resource.urn for resource in last)).apply(release)
