"""Checks that look at several fields. Each names those it reads, and is left out when one is unreadable."""

from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase

from .. import sites
from ..errors import Problem
from ..nodes import Node
from ..stack import StackConfig

Check = Callable[[StackConfig, list[Node]], Iterator[Problem]]

ROSTER = ("name", "pools.*.role", "pools.*.count", "pools.*.nodes", "pools.*.hosts")
RANGES = ("kubernetes.podCidr", "kubernetes.serviceCidr")
# No key is named (whole), so that meets only a whole block.
_BLOCKS = (f"{block}.(whole)" for block in (*sites.FOLDERS, "apiEndpoint"))
SITE = (*_BLOCKS, "join", "pools.*.site", "pools.*.remoteControlPlane")

_CHECKS: list[tuple[Check, Sequence[str]]] = []


def reads(*paths: str) -> Callable[[Check], Check]:
    def register(check: Check) -> Check:
        _CHECKS.append((check, paths))
        return check

    return register


def _overlap(path: Sequence[str], pattern: str) -> bool:
    return all(fnmatchcase(part, wanted) for part, wanted in zip(path, pattern.split("."), strict=False))


def run(config: StackConfig, nodes: list[Node], unreadable: Sequence[Sequence[str]]) -> Iterator[Problem]:
    for check, patterns in _CHECKS:
        if not any(_overlap(path, pattern) for path in unreadable for pattern in patterns):
            yield from check(config, nodes)
