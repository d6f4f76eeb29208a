"""Lists the sites. A new one is a folder in components/, and a line here.

Its `kind.py` holds `KIND`, a `SiteKind`. If it adds keys to the stack file, its `settings.py` holds them as the blocks
`StackFields`, `PoolFields` and `AddonFields`. Both are imported on every run, so neither imports the cloud's SDK.
They are found by name, as plug-ins are, so that no lower layer imports a site.
"""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from .block import Block

_ROOT = __name__.removesuffix(".config.sites")
FOLDERS = (
    "hetzner",
    "proxmox",
    "hosts",
)


@cache
def kinds() -> "list[SiteKind]":
    return [import_module(f"{_ROOT}.{folder}.kind").KIND for folder in FOLDERS]


def _combined(name: str) -> type:
    """Makes one block of all sites' blocks of that name. Pydantic lists the last base's fields first."""
    paths = (f"{_ROOT}.{folder}.settings" for folder in reversed(FOLDERS))
    modules = (import_module(path) for path in paths if find_spec(path))
    blocks = (getattr(module, name) for module in modules if hasattr(module, name))
    return type(name, (*blocks, Block), {})


if TYPE_CHECKING:  # mypy can't follow `_combined`
    from ..hetzner import settings as hetzner
    from ..proxmox import settings as proxmox
    from .site_kind import SiteKind

    class StackFields(hetzner.StackFields, proxmox.StackFields): ...

    class PoolFields(hetzner.PoolFields, proxmox.PoolFields): ...

    class AddonFields(hetzner.AddonFields): ...

else:
    StackFields, PoolFields, AddonFields = map(_combined, ("StackFields", "PoolFields", "AddonFields"))
