"""One look at everything: `observe`'s picture, the paths through the cluster, the add-ons' objects and the machines."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...ssh.client import SshHost
from ...ssh.shell import Shell
from ..access import Access, Applied
from ..membership.api import ApiOverSsh
from ..membership.observe import Part, by, observe
from ..membership.picture import Member, Picture, Unknown
from . import ignored
from .machines import Facts, look_at
from .objects import drifted

PREVIEW_SECONDS = 4.5
_HEAD_START = 0.7  # seconds, for the first control plane. It usually answers, and each login costs work


@dataclass(frozen=True)
class Survey:
    picture: Picture
    paths: Mapping[str, str] | Unknown = field(default_factory=dict)  # why a kubelet, or `ingress`, did not answer
    objects: Sequence[tuple[Applied, str | None]] | Unknown = ()
    machines: Mapping[str, Facts | Unknown] = field(default_factory=dict)
    ignored_policies: Sequence[str] | Unknown = ()
    ignored_annotations: Mapping[str, Sequence[str]] | Unknown = field(default_factory=dict)  # by Ingress


async def _paths(access: Access, api: ApiOverSsh) -> dict[str, str]:
    _, said = await api.run(
        "live/health/scripts/paths.sh",
        KUBELETS=access.nodes,
        INGRESS_ADDRESS=access.ingress_address,
        **access.for_curl(),
    )
    return dict(line.split("\t", 1) for line in said.splitlines())


async def of_cluster(
    access: Access,
    api: ApiOverSsh,
    deadline: float | None = None,
    members: Sequence[Member] | Unknown | None = None,
    more: Sequence[Part] = (),
) -> Survey:
    """With `members`, etcd is not asked again. That is half of the control plane's work."""
    etcd: list[Part] = [] if members else ["members"]
    picture, paths, objects = await asyncio.gather(
        observe(api, *etcd, "addons", "kube_proxy", "dns", *more, deadline=deadline),
        by(deadline, _paths(access, api)),
        by(deadline, drifted(api, access.objects)),
    )
    return Survey(replace(picture, members=members) if members else picture, paths, objects)


async def _ignored_annotations(access: Access, api: ApiOverSsh) -> Mapping[str, Sequence[str]] | Unknown:
    return await ignored.annotations(api) if access.ingress_controller == "traefik" else {}


async def of_everything(access: Access, seconds: float, *more: Part) -> Survey:
    """It ends within that time. What has not answered by then is `Unknown`."""
    deadline, api = asyncio.get_running_loop().time() + seconds, access.api(Shell("look", lambda _: None, patience=0))
    first, chosen = api.hosts[0].alias, asyncio.ensure_future(put_a_live_one_first(api, deadline))

    async def look(name: str) -> Facts:
        if name == first:  # two logins that begin together can't share a connection
            await asyncio.wait([chosen], timeout=2 * _HEAD_START)
        return await look_at(access, name)

    looks = {name: asyncio.ensure_future(by(deadline, look(name))) for name in access.machines}
    await chosen
    seen, unenforced, unguarded = await asyncio.gather(
        of_cluster(access, api, deadline, more=more),
        by(deadline, ignored.policies(access, api)),
        by(deadline, _ignored_annotations(access, api)),
    )
    machines = {name: await looks[name] for name in looks}
    return replace(seen, machines=machines, ignored_policies=unenforced, ignored_annotations=unguarded)


async def put_a_live_one_first(api: ApiOverSsh, deadline: float) -> None:
    """Trying the control planes in turn would spend the whole time on a dead one."""

    async def log_in(host: SshHost) -> tuple[SshHost, str]:
        await asyncio.sleep(0 if host == api.hosts[0] else _HEAD_START)
        return await api.shell.run([host], [], {}, 10)

    tries = [asyncio.ensure_future(by(deadline, log_in(host))) for host in api.hosts]
    for attempt in asyncio.as_completed(tries):
        if not isinstance(answer := await attempt, Unknown):
            api.hosts.sort(key=answer[0].__ne__)
            break
    for other in tries:
        other.cancel()
    await asyncio.gather(*tries, return_exceptions=True)
