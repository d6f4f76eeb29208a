"""The order of the steps, from top to bottom. A step waits for those that it is given last."""

from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from pulumi import CustomResource, Input, Output, Resource, Stash
from pulumi_command import remote

from ..config import Node
from ..machine import Machine
from . import adopt_steps, cluster_steps, copies, node_steps, optional_steps
from .context import Context
from .leave import leave
from .prepare import prepare, upkeep
from .restore import restore

ByNode = Mapping[str, Resource]


class Turns(NamedTuple):
    by_node: dict[str, CustomResource]
    last: list[Resource]  # these end after all the others


def in_turn(
    context: Context,
    step: Callable[..., CustomResource],
    machines: Sequence[Machine],
    after: Sequence[Resource],
    needs: ByNode | None = None,
    at_once: int = 1,
) -> Turns:
    """The step on one machine after another. On each it also waits for that machine's entry in `needs`."""
    done: list[CustomResource] = []
    for machine in machines:
        previous = [done[-at_once]] if len(done) >= at_once else after
        done.append(step(context, machine, *([needs[machine.name]] if needs else []), *previous))
    return Turns({m.name: made for m, made in zip(machines, done, strict=True)}, [*(done[-at_once:] or after)])


def mark_of(step: CustomResource) -> Output[str]:
    if isinstance(step, remote.Command):
        return step.stdin.apply(str)
    assert isinstance(step, Stash)
    return step.input


class Steps(NamedTuple):
    initialized: CustomResource
    cleared: CustomResource
    joined: dict[str, CustomResource]
    kept: dict[str, Stash]
    copied: list[Stash]
    marks: dict[str, list[Output[str]]]  # by node. One changes when its step runs


def bring_up(
    context: Context, admin: Input[str], access: Output[str], images: Callable[[Node], Sequence[str]]
) -> Steps:
    """Until every node of the file is a member, at its version and with its settings."""
    config, history, endpoint = context.config, context.history, context.endpoint.ready
    control_planes, workers = context.control_planes, context.workers

    def of_control_planes(steps: ByNode) -> list[Resource]:
        return [steps[machine.name] for machine in control_planes]

    def join(context: Context, machine: Machine, *after: Resource) -> CustomResource:
        return node_steps.join(context, machine, images(machine.node), *after)

    # 1. Install or download, on all machines at once. A worker also gets its keys and security updates.
    # A node that is adopted must first be known for a member, or it would be set up as a new one.
    adopted = adopt_steps.nodes(context)
    prepared = {machine.name: prepare(context, machine, *adopted) for machine in context.machines}

    # 2. The control planes' keys, updates and backups. One goes first if it has a bucket to make.
    kept = {m.name: upkeep(context, m, prepared[m.name]) for m in control_planes[:1] if config.backup.s3}
    bucket = list(kept.values())
    for machine in control_planes[len(bucket) :]:
        kept[machine.name] = upkeep(context, machine, prepared[machine.name], *bucket)
    may_upgrade = prepared | {name: step for name, step in kept.items() if name in history.nodes}
    holding = [*kept.values(), *(prepared[machine.name] for machine in copies.holders(context))]
    copied = [copies.copy_snapshots(context, machine, *holding) for machine in control_planes]

    # 3. kubeadm init. `upgrade-node` must exist by then, or an edit after a failed first run would miss that node.
    declared = in_turn(context, node_steps.upgrade_node, [] if history.initialized else control_planes, [], may_upgrade)
    before_clearing: list[Resource] = [*islice(declared.by_node.values(), 1)]
    if config.join:
        initialized: CustomResource = leave(context)
    else:
        initialized = node_steps.init(
            context, control_planes[0], prepared[control_planes[0].name], *endpoint, *before_clearing
        )
        before_clearing += [*of_control_planes(prepared), *endpoint]

    # 4. Restore a snapshot, if the file asks for one.
    if config.restore:
        before_clearing.append(restore(context, history.snapshot, initialized, *copied))

    # 5. Take out dead members, or an upgrade would wait for them for ever. From here on, an upgrade can't be undone.
    cleared = cluster_steps.remove_stale_members(context, admin, access, initialized, *before_clearing)
    started = history.reached("started", cleared)
    if config.adopt:
        (started,) = adopt_steps.control_planes(context, started, *of_control_planes(kept))

    # 6. Upgrade or reconfigure the control planes, after etcd's patch. On a new node these do nothing.
    bridged = in_turn(
        context, node_steps.bridge_etcd, control_planes, [started] if history.initialized else [], prepared
    )
    first = (
        in_turn(context, node_steps.upgrade_node, control_planes, bridged.last, may_upgrade)
        if history.initialized
        else declared
    )

    # 7. The control planes join in turn. Nobody waits for the node that ran init.
    announced = optional_steps.announce_nodes(context, started)
    ran_init, joined = int(history.is_first_run and not config.join), dict[str, CustomResource]()
    for group in (control_planes[:ran_init], control_planes[ran_init:]):
        joins = in_turn(context, join, group, [started, *announced, *first.last, *endpoint], first.by_node)
        joined |= joins.by_node

    # 8. Upgrade or reconfigure the workers. With prepared control planes, only a join brings the new API server.
    servers = joins.last if history.upgrades else first.last
    old, at_once = [m for m in workers if m.name in history.nodes], config.maintenance.max_unavailable
    upgraded = first.by_node | in_turn(context, node_steps.upgrade_node, old, servers, may_upgrade, at_once).by_node
    upgraded |= {
        m.name: node_steps.upgrade_node(context, m, may_upgrade[m.name], *servers)
        for m in workers
        if m.name not in upgraded
    }

    # 9. The workers join, all at once.
    joined |= {machine.name: join(context, machine, upgraded[machine.name], started, *announced) for machine in workers}

    stages: list[Mapping[str, CustomResource]] = [prepared, kept, upgraded]
    marks = {name: [step.id, *(mark_of(one[name]) for one in stages if name in one)] for name, step in joined.items()}
    return Steps(initialized, cleared, joined, kept, copied, marks)


def bridge_etcd_ahead(context: Context, joined: ByNode, after: Sequence[Resource]) -> list[Resource]:
    """What `maintenance.bridgeEtcd` asks for. Returns the steps that end last."""
    machines = context.control_planes if context.config.maintenance.bridge_etcd else []
    return in_turn(context, node_steps.bridge_etcd_ahead, machines, after, joined).last
