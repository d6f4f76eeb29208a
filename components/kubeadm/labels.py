"""Labels the Nodes. One step does all, as a patch by the provider would keep each whole Node in the state."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pulumi import Input, Output

from ..digest import digest
from ..engine.private import value_of, without_dependencies
from ..engine.site import Machine
from ..engine.step import Step
from ..history import migrate
from ..live.membership import labels
from ..live.membership.apply import Applier
from .applied import compared
from .run import Run


def first_labels(run: Run, machine: Machine) -> dict[str, Input[str]]:
    """Returns those that a Node has from its first moment, so that the right DaemonSets start on it at once."""
    first: dict[str, Input[str]] = {
        "keelyard/stack": run.config.name,
        "keelyard/machine": without_dependencies(machine.label),
        "keelyard/ingress": str(machine.node.serves_ingress).lower(),
    }
    if machine.node.pool.autoscale:
        first["keelyard/autoscaled"] = "true"
    return first | {"keelyard/site": machine.site} if machine.site else first


def all_labels(run: Run, machine: Machine) -> Mapping[str, Input[str]]:
    node = machine.node
    own = {f"node-role.kubernetes.io/{node.pool.role}": "", "keelyard/pool": node.pool_name}
    return {**own, **first_labels(run, machine), **node.pool.labels}


def label_nodes(run: Run) -> Step:
    by_node: Output[Any] = Output.from_input({machine.name: all_labels(run, machine) for machine in run.machines})
    objects = by_node.apply(labels.objects)

    async def work(cluster: Applier) -> None:
        await labels.apply(cluster, await value_of(objects))

    step = run.cluster_step("label-nodes", work, by_node.apply(digest), digest(run.edit.planned.departures))
    if migrate.has_label_patches(run.saved):
        step = replace(step, stops_deletes="This run has not labelled the nodes, so it deletes nothing.")
    return compared(run, step, objects)
