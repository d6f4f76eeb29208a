"""Looks at everything: `observe`'s picture, the paths through the cluster, Keelyard's objects and the machines."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...poll import now
from ..access import Access
from ..membership.api import ApiOverSsh, or_unknown
from ..membership.observe import Part, observe
from ..membership.picture import Member, Picture, Unknown
from . import ignored
from .machines import Facts, look_at
from .objects import Drift, drifted

PREVIEW_SECONDS = 4.5


@dataclass(frozen=True)
class Survey:
    picture: Picture
    paths: Mapping[str, str] | Unknown = field(default_factory=dict)  # why a kubelet, or `ingress`, did not answer
    objects: Sequence[Drift] | Unknown = ()
    machines: Mapping[str, Facts | Unknown] = field(default_factory=dict)
    ignored_policies: Sequence[str] | Unknown = ()
    ignored_annotations: Mapping[str, Sequence[str]] | Unknown = field(default_factory=dict)  # by Ingress


async def try_paths(access: Access, api: ApiOverSsh) -> dict[str, str]:
    _, said = await api.run(
        "live/health/scripts/paths.sh",
        KUBELETS=access.members,
        INGRESS_ADDRESS=access.ingress_address,
        **access.for_curl(),
    )
    return dict(line.split("\t", 1) for line in said.splitlines())


async def of_cluster(
    access: Access,
    api: ApiOverSsh,
    deadline: float,
    members: Sequence[Member] | Unknown | None = None,
    more: Sequence[Part] = (),
    *,
    is_brief: bool = False,
) -> Survey:
    """Looks through the API. With `members` it doesn't ask etcd again, which is half of the control plane's work."""
    etcd: list[Part] = [] if members or is_brief else ["members"]
    picture, paths, objects = await asyncio.gather(
        observe(api, *etcd, "addons", "kube_proxy", "dns", *more, deadline=deadline),
        asyncio.sleep(0, dict[str, str]()) if is_brief else or_unknown(deadline, try_paths(access, api)),
        or_unknown(deadline, drifted(api, access.objects)),
    )
    return Survey(replace(picture, members=members) if members else picture, paths, objects)


async def reach(access: Access, deadline: float) -> ApiOverSsh:
    api = access.api(access.shell(patience=0))
    await api.put_a_live_one_first(deadline)
    return api


async def through(access: Access, api: ApiOverSsh, deadline: float, *more: Part, is_brief: bool = False) -> Survey:
    seen, unenforced, unguarded = await asyncio.gather(
        of_cluster(access, api, deadline, more=more, is_brief=is_brief),
        or_unknown(deadline, ignored.policies(access, api)),
        or_unknown(deadline, ignored.annotations_now(access, api)),
    )
    return replace(seen, ignored_policies=unenforced, ignored_annotations=unguarded)


async def _through_api(access: Access, seconds: float, *, is_brief: bool = False) -> Survey:
    deadline = now() + seconds
    return await through(access, await reach(access, deadline), deadline, is_brief=is_brief)


async def for_preview(access: Access) -> Survey:
    """Takes one login. It leaves etcd to `status`, and tries no path, as one that is slow would read as broken."""
    return await _through_api(access, PREVIEW_SECONDS, is_brief=True)


async def of_machines(access: Access, names: Sequence[str], seconds: float) -> dict[str, Facts | Unknown]:
    deadline = now() + seconds
    looks = await asyncio.gather(*(or_unknown(deadline, look_at(access, name)) for name in names))
    return dict(zip(names, looks, strict=True))


async def of_everything(access: Access, seconds: float) -> Survey:
    """Looks at the cluster and its machines within that time. What has not answered by then is `Unknown`."""
    seen, machines = await asyncio.gather(_through_api(access, seconds), of_machines(access, access.machines, seconds))
    return replace(seen, machines=machines)
