"""Runs the plans of each step that changes who is in the cluster."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial

from ...failure import Failure
from . import plan, readiness
from .actions import Action, Wait, known
from .apply import Applier
from .observe import Part, observe
from .picture import Picture, Wanted, WantedNode

_NO_API = (
    "If the control planes are only off, start them and run pulumi up again. If most are gone for good, set "
    "restore.snapshot to latest, or to a name from `keelyard backup list`. A value left from an earlier restore does "
    "nothing: see docs/backups.md. Keelyard never starts an empty cluster in its place."
)
_STOPPED = "Nothing more was done, and no machine was deleted."


async def reach_api(cluster: Applier) -> None:
    cluster.say(f"reaching the API at {cluster.api.url}")
    await cluster.ask(lambda picture: known(picture.nodes), advice=_NO_API)


async def remove_stale_members(cluster: Applier, *, owns_cluster: bool = False) -> Picture:
    def next_actions(picture: Picture, wanted: Wanted, done: set[Action]) -> list[Action]:
        if owns_cluster:
            plan.check_upgrade(picture, wanted)
        return plan.stale_members(picture, wanted, done)

    cluster.say("looking for dead members of etcd")
    return await cluster.converge(next_actions, "members", "volumes", advice=_STOPPED)


@asynccontextmanager
async def back_in_service_on_failure(cluster: Applier, *names: str) -> AsyncIterator[None]:
    try:
        yield
    except Failure:
        with suppress(Wait, Failure, KeyError):
            nodes = known((await observe(cluster.api)).nodes)
            for action in (action for name in names for action in plan.return_to_service(nodes[name])):
                await cluster.apply(action)
        raise


async def make_way(cluster: Applier, name: str, *, drain: bool) -> None:
    parts: list[Part] = ["members"] if cluster.wanted.nodes[name].is_control_plane else []
    async with back_in_service_on_failure(cluster, name):
        await cluster.converge(partial(plan.make_way, name=name, drain=drain), *parts)


async def is_below_etcd_floor(cluster: Applier, name: str, floor: str) -> bool:
    def is_below(picture: Picture) -> bool:
        return any(plan.is_below_floor(m.version, floor) for m in known(picture.members) if m.name == name)

    return await cluster.ask(is_below, "members")


async def must_join(cluster: Applier, name: str, *, is_member: bool) -> bool:
    """Tells whether to wipe and join a machine that has tried before. If so, it is first taken out of etcd."""
    is_control_plane = cluster.wanted.nodes[name].is_control_plane
    parts: list[Part] = ["members"] if is_control_plane else []
    belongs = partial(plan.belongs, wanted=cluster.wanted, name=name)
    if is_member and is_control_plane:
        with suppress(Wait):  # etcd need not be asked about a lone one, and can't be just after init
            if belongs(await observe(cluster.api)):
                return False
    if is_member and await cluster.ask(belongs, *parts):
        return False
    if is_control_plane:
        await cluster.converge(partial(plan.earlier_join, name=name), *parts)
    return True


async def check_restore(cluster: Applier) -> None:
    cluster.say("looking for control planes that are not in the stack file")
    plan.check_restore(await observe(cluster.api, "members"), cluster.wanted)


async def wait_for_nodes(cluster: Applier) -> Picture:
    cluster.say("waiting for new nodes to be Ready")
    return await cluster.converge(readiness.ready_nodes, patience=300)


async def settle_nodes(cluster: Applier) -> None:
    """Follows `wait_for_nodes`."""
    await cluster.converge(readiness.new_nodes, patience=300)


async def wait_for_addons(cluster: Applier, nodes: int) -> None:
    """`nodes` counts other stacks' too, as a rollout reaches them."""
    cluster.say("waiting for the add-ons")
    has_pods = partial(readiness.require_daemon_sets, wanted=cluster.wanted)
    await cluster.ask(has_pods, "addons", patience=240 + 30 * nodes)


async def remove_nodes(cluster: Applier) -> None:
    cluster.say("finding the nodes that have left")
    await cluster.converge(plan.removed_nodes, "members", "volumes", advice=_STOPPED)


async def remove_one(cluster: Applier, name: str) -> None:
    """Takes one node out of the cluster, before its machine is recreated."""

    def next_actions(picture: Picture, wanted: Wanted, done: set[Action]) -> list[Action]:
        staying = {other: WantedNode("", "") for other in known(picture.nodes) if other != name}
        return plan.removed_nodes(picture, replace(wanted, nodes=staying, departed=frozenset([name])), done)

    async with back_in_service_on_failure(cluster, name):
        await cluster.converge(next_actions, "members", "volumes", advice=_STOPPED)


async def upgrade_core_addons(cluster: Applier) -> None:
    cluster.say("waiting for kube-proxy")
    await cluster.converge(readiness.core_addons, "kube_proxy", patience=240 + 30 * len(cluster.wanted.nodes))
