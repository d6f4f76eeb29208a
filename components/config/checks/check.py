"""What a check of several settings is."""

from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from types import ModuleType
from typing import NamedTuple

from .. import sites
from ..errors import Problem
from ..nodes import Node
from ..stack import StackConfig

_Find = Callable[[StackConfig, list[Node]], Iterator[Problem]]

ROSTER = ("name", "pools.*.role", "pools.*.count", "pools.*.nodes", "pools.*.hosts", "pools.*.autoscale")
RANGES = ("kubernetes.podCidr", "kubernetes.serviceCidr")
# No key is named (whole), so these patterns match only where the whole block is unreadable.
_BLOCKS = (f"{block}.(whole)" for block in (*sites.FOLDERS, "apiEndpoint"))
SITE = (*_BLOCKS, "join", "pools.*.site", "pools.*.remoteControlPlane")


class Check(NamedTuple):
    find: _Find
    patterns: Sequence[str]

    def depends_on(self, path: Sequence[str]) -> bool:
        return any(all(map(fnmatchcase, path, pattern.split("."))) for pattern in self.patterns)


def reads(*patterns: str) -> Callable[[_Find], Check]:
    """Makes a check of a function. It is left out when one of these settings is unreadable."""
    return lambda find: Check(find, patterns)


def checks_in(*modules: ModuleType) -> list[Check]:
    return [value for module in modules for value in vars(module).values() if isinstance(value, Check)]
