"""Brings members to the file's version and settings."""

from pulumi import Input

from ..engine.private import without_dependencies
from ..engine.site import Machine
from ..engine.step import Call, Command, Data, Script, Step
from ..live.membership import steps
from ..live.membership.plan import Turn, turn_of
from ..ssh.client import Say
from ..ssh.script import shared
from . import etcd, node_data, runtime, settings
from .inspection import RESTART_LIBRARIES, inspect
from .run import Run, scripts


def bridge_etcd(run: Run, machine: Machine) -> Step:
    """Raises etcd to the patch that this minor of Kubernetes needs it to come from.

    Every member must be there before any takes a new minor of etcd, so this is no part of `upgrade-node`.
    """
    return _bridge(run, machine, "bridge-etcd", run.kubernetes.version.minor, machine.id)


def bridge_etcd_ahead(run: Run, machine: Machine) -> Step | None:
    """Does the same for the next minor. It runs again after each join, which brings kubeadm's own etcd."""
    if not run.config.maintenance.bridge_etcd:
        return None
    joined = run.steps.resource(f"{machine.name}-join")
    return _bridge(run, machine, "bridge-etcd-ahead", run.kubernetes.version.minor + 1, joined.id)


def _bridge(run: Run, machine: Machine, name: str, minor: int, trigger: Input[str]) -> Step:
    image = etcd.floor(minor)
    data = {**run.membership(machine), "VERSION": str(run.kubernetes.version), "ETCD_FLOOR": image}
    script = Script(name, [*RESTART_LIBRARIES, *scripts("bridge-etcd")], data, [trigger], seconds=1800)

    async def work(say: Say) -> None:
        if not image:
            return
        found = await inspect(run, machine, say)
        # A node that has come through the upgrade is past the floor. So a sick etcd blocks no edit that would fix it.
        if not found.is_member or (found.has_version and minor == run.kubernetes.version.minor):
            return
        cluster = await run.applier(name, say)
        if await steps.is_below_etcd_floor(cluster, machine.name, etcd.version_of(image)):
            await Script("pull-etcd", scripts("lib/node", "lib/images", "pull-etcd"), data).run(machine.login, say)
            await steps.make_way(cluster, machine.name, drain=False)
            await script.run(machine.login, say, patience=0)

    return Step(name, Call(work, script.fingerprint(), once=True))


def upgrade_node(run: Run, machine: Machine) -> Step:
    """Compares a member with the file, and upgrades or reconfigures it. On a new node it does nothing."""
    name, is_control_plane, owns_cluster = machine.name, machine.node.is_control_plane, not run.config.join

    async def decide(say: Say) -> Data:
        found = await inspect(run, machine, say)
        upgrades = found.is_member and not found.has_version and not machine.node.pool.prepared
        stops_etcd = found.is_member and is_control_plane and not found.has_etcd_settings
        turn = Turn()
        if upgrades or stops_etcd:
            cluster = await run.applier("upgrade-node", say, machine)
            turn = await cluster.ask(lambda seen: turn_of(seen, cluster.wanted, name, owns_cluster=owns_cluster))
            if upgrades and turn.is_first:
                before = scripts("before-upgrade", "lib/etcd-log", "pass-etcd-log")
                await Script("before-upgrade", before, run.basics(machine), seconds=1800).run(machine.login, say)
            await steps.make_way(cluster, name, drain=upgrades)
        # kubeadm leaves that check out if every node is cordoned, but not if those that are left are tainted.
        impossible = ["CreateJob"] if turn.is_first and not turn.has_room_for_a_job else []
        return {
            "IS_FIRST": turn.is_first,
            "IS_LAST": turn.is_last,
            "HAS_NODE": turn.has_node,
            "IGNORED_CHECKS": ",".join([*settings.ignored_checks(run.kubernetes), *impossible]),
        }

    data = {
        **node_data.wanted(run, machine),
        **runtime.system(machine.node, run.kubernetes),
        "IGNORED_CHECKS": ",".join(settings.ignored_checks(run.kubernetes)),
    }
    files = [*shared("apt"), *scripts("lib/package-keys", "lib/packages", "lib/system", "lib/service")]
    files += RESTART_LIBRARIES
    if is_control_plane:
        files += scripts("lib/core-addons", "lib/control-plane")
    files += scripts("upgrade-node")
    triggers, secret = [without_dependencies(machine.id)], is_control_plane or run.hides_settings
    script = Script("upgrade-node", files, data, triggers, seconds=1800, secret=secret)
    command = Command(machine.login, script, decide, on_edit=True)
    return Step("upgrade-node", command, released_as="roll", is_verified=True)


def upgrade_core_addons(run: Run) -> Step | None:
    """Upgrades kube-proxy and CoreDNS. The last of the older control planes may just have left, so they may be due."""
    if run.config.join:
        return None
    return run.cluster_step("upgrade-core-addons", steps.upgrade_core_addons)
