"""What `keelyard status` adds for Talos nodes: whether their API is open, and whether each control plane signs."""

from collections.abc import Iterator

from ...live.access import Access
from ...live.health import survey
from ...live.health.finding import Finding
from ...live.membership.api import ApiOverSsh, or_unknown
from ...live.membership.picture import Unknown
from ...poll import now

_SECONDS = 10


async def closed_ports(access: Access, api: ApiOverSsh) -> list[str]:
    """Returns the Ready nodes whose signer, or whose Talos, doesn't answer a control plane."""
    if not access.talos:
        return []
    _, said = await api.run("features/talos/scripts/ports.sh", TALOS_NODES=sorted(access.talos))
    return sorted(said.split())


def _findings(access: Access, closed: list[str] | Unknown) -> Iterator[Finding]:
    if isinstance(closed, Unknown):
        yield Finding(
            "Talos", "Its signers could not be seen.", "Look again with `keelyard status`.", quoted=closed.reason
        )
        return
    for name in closed:
        if name in access.talos:
            remedy = "Check that it reaches the control planes' port 50001. It reboots again and again until it does."
            yield Finding(name, "Talos' API is shut, so no run can change it.", remedy)
        else:
            remedy = "In the stack that has this control plane, run `keelyard repair`, or else `pulumi up`."
            yield Finding(name, "Its signer for Talos nodes doesn't answer on port 50001.", remedy)


async def look(access: Access) -> list[Finding]:
    deadline = now() + _SECONDS
    closed = await or_unknown(deadline, closed_ports(access, await survey.reach(access, deadline)))
    return list(_findings(access, closed))
