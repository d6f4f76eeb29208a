"""`maintenance.rebootWindow`: the steps that set it up. They stay once it has been used, as they must take it away."""

import json
from collections.abc import Mapping

from pulumi import Input, Output, Resource

from ...config.operations import Window
from ...digest import digest
from ...engine.lines import Resources
from ...engine.machine import Machine
from ...engine.private import value_of
from ...engine.script import Script
from ...engine.step import Call, Step
from ...history.settings import digests
from ...kubeadm import certificates
from ...kubeadm.access import access_text
from ...kubeadm.run import Run, scripts
from ...live.membership import lease
from ...ssh import script
from ...ssh.client import Say
from .lock import Lock

_own = script.files_in("features/reboots/scripts")


def _is_used(run: Run) -> bool:
    if run.shared.reboot_window or run.edit.revision("rebootWindow"):
        return True
    # A joined stack's own file never has the setting.
    return bool(run.config.join) and any(run.saved.mark(f"{machine.name}-reboot-window") for machine in run.machines)


def take_lease(run: Run) -> None:
    """Has the first step that runs take the Lease, so that no scheduled reboot overlaps this run."""
    if not _is_used(run):
        return
    lock = run.parts.add(Lock(run.last.access))
    lock.follow(access_text(run))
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

    inputs = [digests(run.config) if window else None, run.edit.revision("rebootWindow"), run.edit.restores]
    return Step("reboot-window", Call(work, Output.secret(digest(inputs))))


def install_window(run: Run, machine: Machine) -> Step | None:
    if not run.parts.find(Lock):
        return None
    files = [*script.shared("apt", "units"), *_own("reboot-window")]
    triggers: list[Input[str | int]] = [machine.id, run.edit.revision("rebootWindow")]
    install = Script("reboot-window", files, _data(run, machine), triggers, secret=False)

    async def work(say: Say) -> None:
        credential = ""
        if machine.node.is_control_plane:
            identity = await value_of(run.identity)
            pair = certificates.client(identity.pair("ca"), lease.COORDINATOR)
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
    agent = "".join(map(script.source, [*scripts("lib/boot", "lib/stop-node"), *_own("ask-to-reboot")]))
    coordinator = script.source("features/reboots/scripts/coordinate_reboots.py")
    return {
        **run.basics(machine),
        "SETTINGS": settings and json.dumps(settings),
        "ZONE": window and window.zone,
        "AGENT": script.assignments(run.basics(machine)) + agent,
        "COORDINATOR": coordinator if machine.node.is_control_plane else "",
    }
