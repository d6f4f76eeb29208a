"""The keys that the sites add to the stack file."""

from typing import TYPE_CHECKING

from . import sites
from .block import Block

if TYPE_CHECKING:  # which can't follow `sites`
    from ..hetzner import settings as hetzner
    from ..proxmox import settings as proxmox

    class StackFields(hetzner.StackFields, proxmox.StackFields): ...

    class PoolFields(hetzner.PoolFields, proxmox.PoolFields): ...

    class AddonFields(hetzner.AddonFields): ...

else:
    # Pydantic lists the last base's fields first.
    StackFields, PoolFields, AddonFields = (
        type(name, (*reversed(sites.fields(name)), Block), {}) for name in ("StackFields", "PoolFields", "AddonFields")
    )
