"""`maintenance.rebootWindow`: the steps that set it up."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from pulumi import Output, Resource, log

from ..config.window import Window
from ..digest import digest
from ..edits import digests
from ..machine import Machine
from ..membership import lease
from ..ssh import hooks, script
from ..ssh.client import Say
from ..ssh.step import Step
from ..state.private import value_of
from . import certificates
from .api import scripts
from .context import Context
from .lock import Lock


class Steps(NamedTuple):
    lock: Lock
    rights: list[Resource]
    installed: list[Resource]


def set_up_rights(context: Context, lock: Lock, after: Resource) -> Resource:
    """It runs for every edit, so the add-ons that wait for it wait for the lock."""

    async def work(say: Say) -> None:
        await lease.set_up(await context.applier("reboot-window", say), is_wanted=bool(context.reboot_window))
        await lock.take(say)

    edit = digests(context.config) if context.reboot_window else None
    mark = Output.secret(digest([edit, context.history.revisions.get("rebootWindow"), context.history.restores]))
    return hooks.task(f"{context.config.name}-reboot-window", mark, work, context.parent, [after])


def _data(context: Context, machine: Machine) -> Mapping[str, script.Value]:
    window = Window.parse(context.reboot_window) if context.reboot_window else None
    settings = window and {
        "node": machine.name,
        "window": window._asdict(),
        "drainSeconds": context.config.maintenance.drain_timeout,
        "forceDrain": context.config.maintenance.force_drain,
        "kubeconfig": "/var/lib/keelyard/reboots-kubeconfig.conf",
    }
    agent = "".join(map(script.source, scripts("lib/boot", "lib/stop-node", "programs/ask-to-reboot")))
    coordinator = script.source("kubeadm/scripts/programs/coordinate_reboots.py")
    return {
        **context.basics(machine),
        "SETTINGS": settings and json.dumps(settings),
        "ZONE": window and window.zone,
        "AGENT": script.assignments(context.basics(machine)) + agent,
        "COORDINATOR": coordinator * machine.node.is_control_plane,
    }


def install(context: Context, machine: Machine, *after: Resource) -> Resource:
    name, files = f"{machine.name}-reboot-window", scripts("ssh/scripts/apt", "ssh/scripts/units", "reboot-window")
    triggers: list[Output[str] | int] = [machine.id, context.history.revisions.get("rebootWindow", 0)]
    step = Step("reboot-window", files, _data(context, machine), triggers, secret=False)
    mark = context.hold(machine)(name, step.fingerprint())

    async def work(say: Say) -> None:
        identity, credential = await value_of(context.identity), ""
        if machine.node.is_control_plane:
            pair = certificates.client(identity.pair("ca"), lease.COORDINATOR)
            credential = identity.kubeconfig(context.cluster_name, context.endpoint.url, lease.COORDINATOR, pair)
        if await value_of(mark):
            await step.given(CREDENTIAL=credential).run(machine.login, say)

    return hooks.task(name, mark, work, context.parent, after)


def set_up(context: Context, access: Output[str], admitted: Resource, joined: Mapping[str, Resource]) -> Steps:
    history, lock = context.history, Lock(context.history.access)
    # A joined stack's own file never has the setting.
    has_had = "rebootWindow" in history.revisions or (
        context.config.join and any(history.state.mark(f"{m.name}-reboot-window") for m in context.machines)
    )
    if not context.reboot_window and not has_had:
        return Steps(lock, [], [])
    lock.follow(access)
    if history.initialized or context.config.join:
        hooks.before_any(lock.take)
    if context.reboot_window and len(context.control_logins) == 1 and not context.config.join:
        found = f"{context.control_planes[0].name} is the only control plane, so the reboot window passes it over"
        log.warn(f"{found}. Reboot it with maintenance.reboot.")
    rights = [] if context.config.join else [set_up_rights(context, lock, admitted)]
    return Steps(lock, rights, [install(context, m, joined[m.name], *rights) for m in context.machines])
