"""Finds the mistakes that no single field shows."""

from collections.abc import Sequence

from .. import sites
from ..errors import Problem
from ..nodes import MOST_NODES, plan_nodes
from ..stack import StackConfig
from . import cluster, lan, links, registry, workloads

__all__ = ["cluster", "lan", "links", "problems", "workloads"]


def problems(config: StackConfig, unreadable: Sequence[Sequence[str]] = ()) -> list[Problem]:
    if (total := sum(len(pool.numbers) for pool in config.pools.values())) > MOST_NODES:
        return [Problem("pools", f"{total} nodes are more than the limit of {MOST_NODES} for a stack. Use fewer")]
    sites.kinds()  # which registers their checks
    return list(registry.run(config, plan_nodes(config), unreadable))
