"""The steps that compare the stack file with the live cluster. What they decide is in membership/."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from pulumi import Input, Output, Resource, Stash, log, runtime

from ..digest import digest
from ..failure import Failure
from ..health.access import Access
from ..health.disks import flush_disks
from ..health.etcd_space import make_room_in
from ..health.machines import DEFAULT_QUOTA
from ..membership import rights, steps
from ..membership.actions import known
from ..membership.apply import Applier
from ..membership.picture import is_full
from ..ssh import hooks
from ..ssh.client import Say
from ..state.private import value_of
from . import copies
from .api import Shell
from .context import Context
from .leavers import leaving_control_planes

# When a virtual address moves, Pulumi's Kubernetes provider keeps its connection to the old control plane, and its next
# patch fails with a reset. client-go pings a connection after 30 idle seconds, and so drops it
# (k8s.io/apimachinery: readIdleTimeoutSeconds in pkg/util/net/http.go).
_STALE_CONNECTION_SECONDS = 32


def _mark(context: Context, *reasons: object) -> Output[str]:
    """A step runs when the nodes, their machines, the version or one of `reasons` change."""
    return Output.all(context.members_digest, *reasons).apply(digest)


def task(
    context: Context,
    name: str,
    work: Callable[[Applier], Awaitable[None]],
    reasons: Sequence[object],
    after: Sequence[Resource],
) -> Stash:
    async def run(say: Say) -> None:
        await work(await context.applier(name, say, *context.workers))

    return hooks.task(f"{context.config.name}-{name}", _mark(context, *reasons), run, context.parent, after)


def remove_stale_members(context: Context, admin: Input[str], access: Output[str], *after: Resource) -> Stash:
    """It also makes room in an etcd that is full, as all later steps write to it."""
    quota = context.kubernetes.etcd.extra_args.get("quota-backend-bytes", "")

    async def clear_etcd(cluster: Applier) -> None:
        if context.config.join or context.history.initialized:  # or else nothing has joined yet
            clear = partial(steps.remove_stale_members, cluster, owns_cluster=not context.config.join)
            if is_full(members := known((await clear()).members)):
                logins, shell = Access.read(await value_of(access)), Shell("make-room", cluster.say)
                await make_room_in(members, logins, shell, int(quota) if quota.isdigit() else DEFAULT_QUOTA)
                await clear()

    async def grant_admin(cluster: Applier) -> None:
        if not context.config.join:
            await rights.grant_admin(cluster, await value_of(Output.concat(admin)))

    async def work(cluster: Applier) -> None:
        await steps.reach_api(cluster)
        try:
            await clear_etcd(cluster)
        except Failure:
            with suppress(Failure):  # after a rotation, the saved kubeconfig is already the new one
                await grant_admin(cluster)
            raise
        await grant_admin(cluster)

    reasons = [admin, quota] if quota else [admin]
    return task(context, "remove-stale-members", work, reasons, [*after, *(m.resource for m in context.machines)])


def wait_for_nodes(context: Context, addons: str, *after: Resource) -> Stash:
    async def work(cluster: Applier) -> None:
        nodes = known((await steps.wait_for_nodes(cluster)).nodes).values()
        old = [
            node.name
            for node in nodes
            if node.runtime.startswith("containerd://1.") and node.name in cluster.wanted.nodes
        ]
        if old and context.kubernetes.version.minor >= 36:
            named = ", ".join(old[:5]) + (f" and {len(old) - 5} more" if old[5:] else "")
            log.warn(
                f"containerd 1 is not supported with Kubernetes {context.kubernetes.version}, and runs on {named}. "
                "New nodes get containerd 2 by default, and the others at their next upgrade."
            )

    taints = [[taint.as_object() for taint in machine.node.taints] for machine in context.machines]
    # With these, undoing a failed edit or reboot lets pods back to the node that it had drained.
    undone = [context.history.departures, context.history.edits, context.config.maintenance.reboot]
    places = Output.from_input([machine.topology for machine in context.machines]).apply(digest)
    return task(context, "wait-for-nodes", work, [addons, digest([taints, undone]), places], after)


def remove_nodes(context: Context, *after: Resource) -> Stash:
    """Pulumi deletes after it has updated, so this runs while the machines still do."""
    name, mark = f"{context.config.name}-remove-nodes", _mark(context, digest(context.history.departures))
    through = [saved["input"] for _, saved in context.history.state.of_type(":Stash", [name])]

    async def work(say: Say) -> None:
        await steps.remove_nodes(await context.applier("remove-nodes", say, *context.workers))
        address_may_have_moved = context.endpoint.is_virtual and leaving_control_planes(context)
        pause = _STALE_CONNECTION_SECONDS if address_may_have_moved else 0
        await asyncio.gather(copies.inherit(context, say), asyncio.sleep(pause))
        had_disks = [name for name in context.leaving if context.history.nodes.get(name, {}).get("disks")]
        if access := context.history.access:
            await flush_disks(access, had_disks, say)
        through.append(await value_of(mark))

    def stop_before_deletes(known: list[Any]) -> None:
        """With --continue-on-error, Pulumi skips this step after a failure, and would still delete the machines.

        Only a program that fails stops that (pulumi/pulumi: pkg/resource/deploy/deployment_executor.go).
        """
        if known[0] not in through:
            names = ", ".join(context.leaving)
            hooks.stop_run(
                f"This run has not removed {names} from the cluster, so it deletes no machine. Run pulumi up again. "
                "To destroy or refresh the stack instead, leave out --run-program."
            )

    removed = hooks.task(name, mark, work, context.parent, after)
    if context.leaving and not runtime.is_dry_run():
        Output.all(mark, removed.urn).apply(stop_before_deletes, run_with_unknowns=True)
    return removed


def upgrade_core_addons(context: Context, after: Resource) -> Stash:
    """The last of the older control planes may just have left, so kube-proxy may be due."""
    return task(context, "upgrade-core-addons", steps.upgrade_core_addons, [], [after])
