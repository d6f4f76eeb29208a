"""`maintenance.rebootWindow`: the Lease that a run holds, and the steps that set the window up.

Those stay once it has been used, as they must take it away.
"""

import asyncio
import json
from collections.abc import Mapping, Sequence
from functools import partial

from pulumi import Input, Output, Resource, log, runtime

from ...config.operations import Window
from ...digest import digest
from ...engine.lines import Resources
from ...engine.private import value_of
from ...engine.site import Machine
from ...engine.step import Call, Script, Step
from ...failure import Failure
from ...history.settings import digests
from ...kubeadm.access import access_text
from ...kubeadm.applied import compared
from ...kubeadm.run import Run, scripts
from ...live.access import Access
from ...live.keys import Key
from ...live.membership import lease
from ...live.membership.picture import Unknown
from ...poll import Poll, now
from ...ssh import script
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

    def follow(self, access: Output[str], rotated: Mapping[str, int]) -> None:
        """Follows this run's logins. It may give the cluster other control planes, or another way in."""
        access.apply(lambda kept: setattr(self, "_access", Access.read(kept).having(rotated)))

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


_own = script.files_in("features/reboots/scripts")


def _is_used(run: Run) -> bool:
    if run.shared.reboot_window or run.edit.has_used("rebootWindow"):
        return True
    # A joined stack's own file never has the setting.
    return bool(run.config.join) and any(run.saved.mark(f"{machine.name}-reboot-window") for machine in run.machines)


def take_lease(run: Run) -> None:
    """Has the first step that runs take the Lease, so that no scheduled reboot overlaps this run."""
    if not _is_used(run):
        return
    lock = run.parts.add(Lock(run.last.access))
    lock.follow(access_text(run), run.last.rotated)
    if run.last.started or run.config.join:
        run.steps.before_each(lock.take)


def release_lease(run: Run) -> Resources | None:
    if not (lock := run.parts.find(Lock)):
        return None

    def release(after: list[Resource]) -> list[Resource]:
        lock.release_after(after)
        return []

    return Resources(release)


def grant_reboots(run: Run) -> Step | None:
    """Gives the coordinators their rights. It runs for every edit, so that the add-ons wait for the Lease."""
    lock, window = run.parts.find(Lock), run.shared.reboot_window
    if not lock or run.config.join:
        return None

    async def work(say: Say) -> None:
        await lease.set_up(await run.applier("reboot-window", say), is_wanted=bool(window))
        await lock.take(say)

    inputs = [digests(run.config) if window else None, run.edit.restores]
    step = Step("reboot-window", Call(work, Output.secret(digest(inputs))))
    return compared(run, step, lease.objects() if window else [])


def installation(run: Run, machine: Machine) -> Script:
    files = [*script.shared("apt", "units"), *_own("reboot-window")]
    triggers: list[Input[str | int]] = [machine.id]
    if machine.node.is_control_plane and (progress := run.shared.progress.get(Key.CA)):
        triggers.append(int(progress))  # for its credential
    return Script("reboot-window", files, _data(run, machine), triggers, secret=False)


def install_window(run: Run, machine: Machine) -> Step | None:
    if not run.parts.find(Lock):
        return None
    install = installation(run, machine)

    async def work(say: Say) -> None:
        credential = ""
        if machine.node.is_control_plane:
            identity = await value_of(run.identity)
            pair = identity.client(lease.COORDINATOR)
            credential = identity.kubeconfig(run.shared.name, run.endpoint.url, lease.COORDINATOR, pair)
        await install.given(CREDENTIAL=credential).run(machine.login, say)

    return Step("reboot-window", Call(work, install.fingerprint()))


def _data(run: Run, machine: Machine) -> Mapping[str, script.Value]:
    window = Window.parse(run.shared.reboot_window) if run.shared.reboot_window else None
    settings = window and {
        "node": machine.name,
        "window": window._asdict(),
        "drainSeconds": run.config.maintenance.drain_timeout,
        "forceDrain": run.config.maintenance.force_drain,
        "kubeconfig": "/var/lib/keelyard/reboots-kubeconfig.conf",
    }
    libraries = [*script.shared("next-boot", "reboot"), *scripts("lib/boot", "lib/stop-node")]
    agent = "".join(map(script.source, [*libraries, *_own("ask-to-reboot")]))
    coordinator = script.source("features/reboots/scripts/coordinate_reboots.py")
    return {
        **run.basics(machine),
        "SETTINGS": settings and json.dumps(settings),
        "ZONE": window and window.zone,
        "AGENT": script.assignments(run.basics(machine)) + agent,
        "COORDINATOR": coordinator if machine.node.is_control_plane else "",
    }
