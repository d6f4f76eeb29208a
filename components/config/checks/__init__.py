"""Finds the mistakes that no single field shows."""

from collections.abc import Iterator, Sequence

from .. import kubelet, sites
from ..errors import Problem
from ..nodes import MOST_NODES, plan_nodes
from ..stack import StackConfig
from . import cluster, network, workloads
from .check import checks_in


def problems(config: StackConfig, unreadable: Sequence[Sequence[str]] = ()) -> list[Problem]:
    if (total := sum(len(pool.numbers) for pool in config.pools.values())) > MOST_NODES:
        return [Problem("pools", f"{total} nodes are more than the limit of {MOST_NODES} for a stack. Use fewer")]
    checks = checks_in(cluster, network, workloads) + [check for kind in sites.kinds() for check in kind.checks]
    usable = (check for check in checks if not any(map(check.depends_on, unreadable)))
    nodes = plan_nodes(config)
    return [problem for check in usable for problem in check.find(config, nodes)]


def unknown_kubelet_fields(config: StackConfig) -> Iterator[Problem]:
    """Finds them apart from the other checks, so that such a field hides no mistake that needs a whole config."""
    allowed = config.kubernetes.new_kubelet_fields
    yield from kubelet.unknown(config.kubernetes.kubelet, "kubernetes.kubelet", allowed)
    for name, pool in config.pools.items():
        yield from kubelet.unknown(pool.kubelet, f"pools.{name}.kubelet", allowed)
