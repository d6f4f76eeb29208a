"""The steps that make a node a member, and keep it as the stack file says."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from pulumi import CustomResource, Input, Output, Resource

from ..failure import Failure
from ..machine import Machine
from ..membership import steps
from ..membership.plan.disruption import Turn, turn_of
from ..ssh import hooks
from ..ssh.client import Say
from ..ssh.step import Data, Step
from ..state.private import value_of, without_dependencies
from . import etcd, node_data, runtime, settings
from .api import scripts
from .context import Context
from .leavers import leaving_control_planes

_RESTARTS = ("lib/api", "lib/node", "lib/kubelet", "lib/static-pods")
_UPGRADES = ("ssh/scripts/apt", "lib/package-keys", "lib/packages", "lib/system", "lib/service", *_RESTARTS)


class Facts(NamedTuple):
    """What a machine says of itself."""

    is_member: bool
    has_tried: bool  # to become one
    has_version: bool
    has_etcd_settings: bool
    has_begun_reboot: bool
    has_rebooted: bool


async def _inspect(context: Context, machine: Machine, say: Say) -> Facts:
    data = {**node_data.wanted(context, machine), "REBOOT": context.config.maintenance.reboot}
    return Facts(**json.loads(await Step("inspect", scripts(*_RESTARTS, "inspect"), data).run(machine.login, say)))


def init(context: Context, machine: Machine, *after: Resource) -> CustomResource:
    """Named after the cluster and without triggers, so that no edit and no new machine runs it again."""

    async def decide(say: Say) -> Data:
        return {**node_data.initializing(context, machine), "INITIALIZED": context.history.initialized}

    step = Step("init", scripts("lib/api", "lib/node", "init"), seconds=900)
    return context.command(machine, step, *after, subject=context.config.name, decide=decide)


async def _snapshot_before_new_version(context: Context, machine: Machine, say: Say) -> None:
    """Takes a snapshot on a leaving control plane, if this one is the first to bring a new version.

    That is how prepared control planes are upgraded. An upgrade in place has taken its own by now.
    """
    if context.config.join or not (old := leaving_control_planes(context)):
        return
    cluster = await context.applier("join", say)
    turn = await cluster.ask(lambda seen: turn_of(seen, cluster.wanted, machine.name, owns_cluster=True))
    if not turn.is_first:
        return
    reasons = []
    for login in old:
        step = Step("before-upgrade", scripts("before-upgrade"), {"NODE": login.alias}, seconds=1800)
        try:
            if (await step.run(login, say, patience=20, advice="")).strip():
                return
            reasons.append(f"{login.alias}: It is no member of the cluster.")
        except Failure as failure:
            reasons.append(str(failure))
    remedy = f"No snapshot was taken, so {machine.name} has not joined. Mend an old control plane, and run pulumi up."
    raise Failure("\n".join([*reasons, remedy]))


def join(context: Context, machine: Machine, images: Sequence[str], *after: Resource) -> CustomResource:
    async def decide(say: Say) -> Data:
        facts, must_join = await _inspect(context, machine, say), True
        if facts.is_member or facts.has_tried:
            cluster = await context.applier("join", say, machine)
            must_join = await steps.must_join(cluster, machine.name, is_member=facts.is_member)
        if must_join and machine.node.is_control_plane and context.history.upgrades:
            await _snapshot_before_new_version(context, machine, say)
        return {**node_data.joining(context, machine), "IMAGES": images, "MUST_JOIN": must_join}

    history = context.history
    machine_id = without_dependencies(machine.id)
    restores = history.behind.restores(machine.name, machine_id, history.restores)
    triggers: list[Input[str | int]] = [machine_id, restores, history.departures.get(machine.name, 0)]
    step = Step("join", scripts("lib/api", "lib/node", "join"), triggers=triggers, seconds=900)
    return context.command(machine, step, *after, decide=decide)


def _bridge(context: Context, machine: Machine, trigger: Input[str], *after: Resource, ahead: bool) -> CustomResource:
    name, image = "bridge-etcd" + "-ahead" * ahead, etcd.floor(context.kubernetes.version.minor + ahead)
    data = {**context.membership(machine), "VERSION": str(context.kubernetes.version), "ETCD_FLOOR": image}
    step = Step(name, scripts(*_RESTARTS, "bridge-etcd"), data, [trigger], 1800)

    async def work(say: Say) -> None:
        facts = await _inspect(context, machine, say) if image else None
        # A node that has come through the upgrade is past the floor. So a sick etcd blocks no edit that would mend it.
        if not facts or not facts.is_member or (facts.has_version and not ahead):
            return
        cluster = await context.applier(name, say)
        if await steps.is_below_etcd_floor(cluster, machine.name, etcd.version_of(image)):
            await Step("pull-etcd", scripts("lib/node", "lib/images", "pull-etcd"), data).run(machine.login, say)
            await steps.make_way(cluster, machine.name, drain=False)
            await step.run(machine.login, say, patience=0)

    return hooks.task(f"{machine.name}-{name}", step.fingerprint(), work, context.parent, after)


def bridge_etcd(context: Context, machine: Machine, *after: Resource) -> CustomResource:
    """Every member must be past a floor before any takes a new minor of etcd, so this is no part of `upgrade-node`."""
    return _bridge(context, machine, machine.id, *after, ahead=False)


def bridge_etcd_ahead(context: Context, machine: Machine, joined: CustomResource, *after: Resource) -> CustomResource:
    """For the next minor. It follows each join, which brings kubeadm's own etcd."""
    return _bridge(context, machine, joined.id, joined, *after, ahead=True)


def upgrade_node(context: Context, machine: Machine, *after: Resource) -> CustomResource:
    """For a new version or new settings."""
    name, is_control_plane, owns_cluster = machine.name, machine.node.is_control_plane, not context.config.join

    async def decide(say: Say) -> Data:
        facts = await _inspect(context, machine, say)
        upgrades = facts.is_member and not facts.has_version and not machine.node.pool.prepared
        stops_etcd = facts.is_member and is_control_plane and not facts.has_etcd_settings
        turn = Turn()
        if upgrades or stops_etcd:
            cluster = await context.applier("upgrade-node", say, machine)
            turn = await cluster.ask(lambda seen: turn_of(seen, cluster.wanted, name, owns_cluster=owns_cluster))
            if upgrades and turn.is_first:
                files = scripts("before-upgrade", "lib/etcd-log", "pass-etcd-log")
                await Step("before-upgrade", files, context.basics(machine), seconds=1800).run(machine.login, say)
            await steps.make_way(cluster, name, drain=upgrades)
        return {"IS_FIRST": turn.is_first, "IS_LAST": turn.is_last, "HAS_NODE": turn.has_node}

    data = {
        **node_data.wanted(context, machine),
        **runtime.system(machine.node, context.kubernetes),
        # A failed update keeps its old inputs, so without this an undone edit would skip the node where it failed.
        "EDITS": context.history.edits[name],
        "IGNORED_CHECKS": ",".join(settings.ignored_checks(context.kubernetes)),
    }
    files = scripts(*_UPGRADES, *("lib/core-addons", "lib/control-plane") * is_control_plane, "upgrade-node")
    secret, triggers = is_control_plane or context.hides_settings, [without_dependencies(machine.id)]
    step = Step("upgrade-node", files, data, triggers, 1800, secret)
    return context.command(
        machine, step, *after, decide=decide, on_edit=True, hold=context.hold(machine), released_as="roll"
    )


async def resume(context: Context, machine: Machine, say: Say, token: str = "") -> None:
    """After a restart. `token` is the value of `maintenance.reboot` that asked for it."""
    say("waiting for it to come back")
    files = scripts("ssh/scripts/reboot", "lib/api", "lib/boot", "lib/service", "resume")
    await Step("resume", files, {**context.membership(machine), "REBOOT": token}).run(machine.login, say, patience=600)


def reboot(context: Context, machine: Machine, *after: Resource) -> CustomResource:
    token = context.config.maintenance.reboot
    assert token
    mark = context.hold(machine)(f"{machine.name}-reboot", Output.from_input(token))

    async def work(say: Say) -> None:
        if not await value_of(mark):
            return
        facts, data = await _inspect(context, machine, say), {**context.membership(machine), "REBOOT": token}
        if facts.has_rebooted or not facts.is_member:
            return
        # Format 1 kept that in a Command.
        saved = context.history.state.of_type("command:remote:Command", [f"{machine.name}-reboot"])
        if not facts.has_begun_reboot and not any(outputs.get("triggers") == [token] for _, outputs in saved):
            await steps.make_way(await context.applier("reboot", say, machine), machine.name, drain=True)
            await Step("reboot", scripts("ssh/scripts/reboot", "reboot"), data).run(machine.login, say, patience=0)
        await resume(context, machine, say, token)

    return hooks.task(f"{machine.name}-reboot", mark, work, context.parent, after)
