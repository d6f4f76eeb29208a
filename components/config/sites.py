"""The sites. A new one is a folder in components/, and a line here.

Its `kind.py` holds `KIND`, a `SiteKind`. If it adds keys to the stack file, its `settings.py` holds them as the blocks
`StackFields`, `PoolFields` and `AddonFields`. Both are imported on every run, so neither imports the cloud's SDK.
They are found by name, as plug-ins are, so that no lower layer imports a site.
"""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .site_kind import SiteKind

_ROOT = __name__.removesuffix(".config.sites")
FOLDERS = (
    "hetzner",
    "proxmox",
    "hosts",
)


@cache
def kinds() -> "list[SiteKind]":
    return [import_module(f"{_ROOT}.{folder}.kind").KIND for folder in FOLDERS]


def fields(name: str) -> tuple[type, ...]:
    """Each site's block of that name."""
    modules = (f"{_ROOT}.{folder}.settings" for folder in FOLDERS)
    blocks = (getattr(import_module(module), name, None) for module in modules if find_spec(module))
    return tuple(filter(None, blocks))
