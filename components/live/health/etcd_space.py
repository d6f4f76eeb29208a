"""Makes room in an etcd that is full. It goes over SSH, one member at a time, while the others keep the quorum."""

from collections.abc import Sequence

from ...failure import Failure
from ...ssh.shell import Shell
from ..access import Access
from ..membership.picture import Member
from .finding import mebibytes
from .findings import RAISE_QUOTA
from .machines import look_at

_STATIC_PODS = ("kubeadm/scripts/lib/node.sh", "kubeadm/scripts/lib/static-pods.sh")


async def make_room(access: Access, shell: Shell, names: list[str], quota: int = 0) -> None:
    """`names` are the members. Those whose quota is below `quota` get that first."""
    quotas = {}
    for name in names:
        facts = await look_at(access, name)
        if "etcd" in facts.failing:
            raise Failure(f"etcd is full, and its member on {name} is not healthy. Mend that first: keelyard status.")
        quotas[name] = facts.etcd_quota
    for name in (name for name in names if quotas[name] < quota):
        await shell.on(
            access.host(name), *_STATIC_PODS, "live/health/scripts/raise-quota.sh", **access.basics(name), QUOTA=quota
        )

    async def free(name: str, *, disarm: bool = False) -> str:
        return await shell.on(
            access.host(name), "live/health/scripts/free-etcd.sh", **access.basics(name), DISARM=disarm
        )

    for name in names:
        size, limit = int(await free(name)), max(quota, quotas[name])
        if size > 0.95 * limit:
            raise Failure(
                f"etcd's alarm NOSPACE stays: even compacted, it holds {mebibytes(size)} on {name}, and its quota is "
                f"{mebibytes(limit)}. Set {RAISE_QUOTA} to {2 * max(size, limit)}, and run pulumi up."
            )
    await free(names[0], disarm=True)


async def make_room_in(members: Sequence[Member], access: Access, shell: Shell, quota: int) -> None:
    """Only this stack's members can be reached. Another stack makes room in its own."""
    if sick := [member.name or member.address for member in members if not member.is_healthy]:
        raise Failure(
            f"etcd has raised the alarm NOSPACE, and no member can be paused while {', '.join(sick)} is not healthy. "
            "Start that node, or take it out of its stack file. Then run pulumi up again."
        )
    if not (names := [member.name for member in members if member.name in access.control_planes]):
        raise Failure("etcd has raised the alarm NOSPACE. Run `keelyard status` in the stack of its control planes.")
    await make_room(access, shell, names, quota)
