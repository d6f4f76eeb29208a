"""Finds the mistakes that no single field shows."""

from collections.abc import Callable, Iterator, Sequence

from ... import sites
from ...state.private import is_secure, whole_config
from ..encryption import plain_credential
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


def _plain_tokens(config: StackConfig) -> Iterator[Problem]:
    """Yields the credentials that are in plain text under a provider's own prefix, as `hcloud:token` may be."""
    for kind in sites.kinds():
        for name, value in kind.provider_secrets(config).items():
            key = f"{kind.package}:{name}"
            if value and key in whole_config() and not is_secure(key):
                yield plain_credential(key, f"pulumi config set --secret {key}")


def credentials(config: StackConfig, has_provider: Callable[[str], object] = lambda package: False) -> list[Problem]:
    """A site that is given a provider looks there first, and checks what it finds."""
    kinds = (kind for kind in sites.kinds() if kind.is_used(config) and not has_provider(kind.package))
    return [*_plain_tokens(config), *(problem for kind in kinds for problem in kind.credential_problems(config))]
