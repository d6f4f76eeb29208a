"""The steps that compare the stack file's nodes with the live cluster's. What they decide is in live/membership/."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

from pulumi import Input, Output, log

from ..digest import digest
from ..engine.private import value_of
from ..engine.site import Undeleted
from ..engine.step import Call, Step
from ..failure import Failure
from ..history.describe import names
from ..live.health.machines import DEFAULT_QUOTA
from ..live.health.repair import flush_disks, make_room_in
from ..live.membership import dns, readiness, rights, steps
from ..live.membership.actions import known
from ..live.membership.apply import Applier
from ..live.membership.picture import is_full
from ..ssh.client import Say
from ..ssh.shell import Shell
from . import copies
from .access import current_access
from .applied import compared
from .run import Run
from .verify import probe_new_nodes

# When a virtual address moves, Pulumi's Kubernetes provider keeps its connection to the old control plane, and its next
# patch fails with a reset. client-go pings a connection after 30 idle seconds, and so drops it
# (k8s.io/apimachinery: readIdleTimeoutSeconds in pkg/util/net/http.go).
_STALE_CONNECTION_SECONDS = 32
_MOST_NAMED = 5


def remove_stale_members(run: Run) -> Step:
    """Removes what is left of dead and replaced machines, and binds the admin.

    It also makes room in an etcd that is full, as all later steps write to it.
    """
    quota = run.kubernetes.etcd.extra_args.get("quota-backend-bytes", "")
    admin: Input[str] = "" if run.admin is None else run.admin["user"]

    async def clear_etcd(cluster: Applier) -> None:
        if run.config.join or run.last.started:  # or else nothing has joined yet
            clear = partial(steps.remove_stale_members, cluster, owns_cluster=not run.config.join)
            if is_full(members := known((await clear()).members)):
                access, shell = await current_access(run), Shell("make-room", cluster.say)
                await make_room_in(members, access, shell, int(quota) if quota.isdigit() else DEFAULT_QUOTA)
                await clear()

    async def grant_admin(cluster: Applier) -> None:
        if not run.config.join:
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

    inputs = [admin, quota] if quota else [admin]
    step = run.cluster_step("remove-stale-members", work, *inputs)
    return step if run.config.join else compared(run, step, Output.concat(admin).apply(rights.admin_bindings))


def wait_for_nodes(run: Run) -> Step:
    """Waits until new nodes are Ready and the add-ons run."""

    async def work(cluster: Applier) -> None:
        nodes = known((await steps.wait_for_nodes(cluster)).nodes)
        meanwhile = [probe_new_nodes(run, nodes, cluster.say)]
        if run.last.is_first_run and not run.config.join:  # from `protect-dns`, that pod would start after the run
            meanwhile.append(dns.spread(cluster, nodes))
        await asyncio.gather(steps.settle_nodes(cluster), *meanwhile)
        await steps.wait_for_addons(cluster, len(nodes))
        own = (node for node in nodes.values() if node.name in cluster.wanted.nodes)
        old = [node.name for node in own if node.runtime.startswith("containerd://1.")]
        if old and run.kubernetes.version.minor >= 36:
            log.warn(
                f"containerd 1 is not supported with Kubernetes {run.kubernetes.version}, and runs on "
                f"{names(old, _MOST_NAMED)}. "
                "New nodes get containerd 2 by default, and the others at their next upgrade."
            )

    taints = [[taint.as_object() for taint in machine.node.taints] for machine in run.machines]
    # With these, undoing a removal, a rebuild or a reboot lets pods back to the node that it had drained.
    undone = [run.edit.planned.departures, run.config.maintenance.reboot]
    places = Output.from_input([machine.topology for machine in run.machines]).apply(digest)
    step = run.cluster_step("wait-for-nodes", work, run.addons.digest, digest([taints, undone]), places)
    by_node: Output[Any] = Output.from_input({machine.name: machine.topology for machine in run.machines})
    return compared(run, step, by_node.apply(readiness.topology_labels))


def remove_nodes(run: Run) -> Step:
    """Drains the nodes that have left the file, and takes them out of etcd.

    Pulumi deletes after it has updated, so this runs while their machines still do.
    """

    async def work(say: Say) -> None:
        if run.edit.departed:
            await steps.remove_nodes(await run.applier("remove-nodes", say, *run.workers))
        address_may_have_moved = run.endpoint.is_virtual and run.leaving_control_planes
        pause = _STALE_CONNECTION_SECONDS if address_may_have_moved else 0
        await asyncio.gather(copies.inherit(run, say), asyncio.sleep(pause))
        had_disks = [name for name, node in run.edit.leaving.items() if node.disks and name in run.leaving]
        await flush_disks([await run.leaving[name].host_to_dial() for name in had_disks], say)

    error, undeleted = "", run.parts.find(Undeleted) or Undeleted()
    if nodes := ", ".join(sorted({*run.leaving, *undeleted.due})):
        error = f"This run has not removed {nodes} from the cluster, so it deletes no machine. Run pulumi up again."
    # With the held machines among the inputs, it runs again before one of them is deleted.
    inputs = run.inputs_with_nodes(digest(run.edit.planned.departures), *undeleted.held)
    return Step("remove-nodes", Call(work, inputs), stops_deletes=error)
