"""What a run holds so that no scheduled reboot overlaps it."""

import asyncio
from collections.abc import Sequence

from pulumi import Output, Resource, log, runtime

from ...failure import Failure
from ...live.access import Access
from ...live.health.survey import put_a_live_one_first
from ...live.membership import lease
from ...live.membership.observe import by
from ...live.membership.picture import Unknown
from ...ssh.client import Say
from ...ssh.shell import Shell

_LONGEST_WAIT, _COORDINATORS_LEASE = 1800, 120


class Lock:
    """It is taken before the first step that runs, so an `up` that changes nothing asks nothing."""

    def __init__(self, access: Access | None) -> None:
        self._access, self._is_over = access, False
        self._taking: asyncio.Future[None] | None = None
        self._renewing: asyncio.Future[None] | None = None

    def follow(self, access: Output[str]) -> None:
        """The run may give the cluster other control planes, or another way in."""
        access.apply(lambda kept: setattr(self, "_access", Access.read(kept)))

    async def _hold(self, seconds: int = lease.SECONDS) -> str | Unknown:
        assert self._access
        api = self._access.api(Shell("lock", patience=0))
        await put_a_live_one_first(api, asyncio.get_running_loop().time() + 10)
        return await by(asyncio.get_running_loop().time() + 45, lease.hold(api, seconds))

    async def _take(self, say: Say) -> None:
        clock = asyncio.get_running_loop().time
        deadline, patience = clock() + _LONGEST_WAIT, clock() + 10
        while holder := await self._hold():
            if isinstance(holder, str):
                say(f"waiting for {holder}")
                patience = clock() + _COORDINATORS_LEASE  # the node that reboots may be the one that was asked
            if clock() > patience:
                break
            if clock() > deadline:
                raise Failure(
                    "A scheduled reboot still holds the cluster. See `keelyard status`, and run pulumi up again."
                )
            await asyncio.sleep(1)  # a coordinator rests for longer between two nodes
        if isinstance(holder, Unknown):  # the run may be what mends the API, and without it no reboot begins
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
        """After a failure it runs out by itself."""

        async def release(_: object) -> None:
            self._is_over = True
            if self._renewing:
                self._renewing.cancel()
                await self._hold(1)

        if not runtime.is_dry_run():
            _: Output[None] = Output.all(*(resource.urn for resource in last)).apply(release)
