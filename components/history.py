"""What earlier runs of this stack left, read from its own outputs. A preview gets them without calling the cluster.

A failed run saves its outputs too, but keeps the old value of any that it didn't reach. So there are three records:
`planned` is saved by every run, `started` once the run may have touched the cluster, and `settled` when it is through.
"""

from collections.abc import Sequence
from typing import Any

import pulumi

from . import edits
from .config import Node, StackConfig
from .config.errors import refuse
from .stash import keep, wait_for


class History:
    """Refuses an unsafe edit as it is made, which is before any machine is declared."""

    def __init__(self, name: str, config: StackConfig, nodes: Sequence[Node], parent: pulumi.Resource) -> None:
        self._name = name
        own_stack = f"{pulumi.get_organization()}/{pulumi.get_project()}/{pulumi.get_stack()}"
        reference = pulumi.StackReference(f"{name}-history", own_stack, pulumi.ResourceOptions(parent=parent))
        stash = keep(f"{name}-fixed-settings", edits.fixed_settings(config), parent, protect=config.protect)
        planned, started, settled = (
            wait_for(reference.get_output(self._key(stage))) or {} for stage in ("Planned", "Started", "Settled")
        )
        self.founded = bool(started)
        self.nodes: dict[str, Any] = settled.get("nodes", {}) | started.get("nodes", {})
        self._record = edits.record(config, nodes)

        # These counts are triggers of `join`: a node that was taken out, or halted for a restore, must join again.
        self.departures = {node: int(count) for node, count in planned.get("departures", {}).items()}
        for node in set(planned.get("nodes", ())) - self._record["nodes"].keys():
            self.departures[node] = self.departures.get(node, 0) + 1
        snapshot = config.restore.snapshot if config.restore else ""
        self.restores = int(planned.get("restores", 0)) + bool(snapshot and snapshot != planned.get("snapshot"))
        self._record["restores"] = self.restores
        self._planned = {
            "nodes": sorted(self._record["nodes"]),
            "departures": self.departures,
            "restores": self.restores,
            "snapshot": snapshot,
        }

        refuse([*edits.moved(config, wait_for(stash.output) or {}), *edits.unsafe(config, nodes, started, settled)])
        self.news = list(edits.describe(config, self._record, started, settled))

    def _key(self, stage: str) -> str:
        return f"{self._name}{stage}"

    def save(self, *, started: pulumi.Output[Any], settled: pulumi.Output[Any]) -> None:
        """Secret only so that Pulumi doesn't print them."""
        pulumi.export(self._key("Planned"), pulumi.Output.secret(self._planned))
        for stage, reached in (("Started", started), ("Settled", settled)):
            pulumi.export(self._key(stage), pulumi.Output.secret(reached.apply(lambda _: self._record)))
