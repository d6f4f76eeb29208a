"""`keelyard talosconfig` gives access to Talos' own API."""

import datetime as dt

from ..failure import Failure
from ..features.talos import keys
from ..kubeadm.certificates import Pair
from ..live.access import Access
from .commands import named

_LIFE = dt.timedelta(days=1)  # Talos can't revoke a certificate


def talosconfig(access: Access, node: str | None) -> int:
    """A worker passes no request on to another, so the file points at one node."""
    if not access.talos:
        raise Failure(f"{access.name} has no Talos node. If a joined stack has one, ask that stack, with --stack.")
    if node is None and len(access.talos) > 1:
        raise Failure(f"Name one of the Talos nodes: {', '.join(access.talos)}.")
    name = next(iter(access.talos)) if node is None else named(access, node, [*access.talos])
    print(keys.talosconfig(name, Pair(*access.talos_authority), [access.talos[name]], _LIFE))
    return 0
