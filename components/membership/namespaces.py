"""Makes the namespaces that are missing."""

from collections.abc import Collection

from ..failure import Failure
from .actions import applying
from .apply import Applier
from .observe import listed
from .picture import Unknown


async def make_missing(cluster: Applier, names: Collection[str]) -> None:
    """Applying one that exists would strip its labels, Pod Security's among them."""
    if not names:
        return
    found = await listed(cluster.api, lambda one: str(one["metadata"]["name"]), "namespaces")
    if isinstance(found, Unknown):
        raise Failure(f"{found.reason}\nRun pulumi up again.")
    missing = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": n}} for n in sorted({*names} - {*found})]
    if missing:
        await cluster.do(applying(missing))
