"""Finds the mistakes that no single field shows."""

from collections.abc import Callable, Sequence

from ... import sites
from ..errors import Problem
from ..nodes import MOST_NODES, plan_nodes
from ..stack import StackConfig
from . import cluster, lan, links, registry, workloads

__all__ = ["cluster", "credentials", "lan", "links", "problems", "workloads"]


def problems(config: StackConfig, unreadable: Sequence[Sequence[str]] = ()) -> list[Problem]:
    if (total := sum(len(pool.numbers) for pool in config.pools.values())) > MOST_NODES:
        return [Problem("pools", f"{total} nodes are more than the limit of {MOST_NODES} for a stack. Use fewer")]
    sites.kinds()  # which registers their checks
    return list(registry.run(config, plan_nodes(config), unreadable))


def credentials(config: StackConfig, has_provider: Callable[[str], object] = lambda package: False) -> list[Problem]:
    """A site that is given a provider looks there first, and checks what it finds."""
    kinds = (kind for kind in sites.kinds() if kind.is_used(config) and not has_provider(kind.package))
    return [problem for kind in kinds for problem in kind.credential_problems(config)]
