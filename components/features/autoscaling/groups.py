"""The autoscaler's node groups. A pool has one for each of its locations."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from ...config import StackConfig
from ...config.pools import Pool
from ...digest import digest
from ...history import settings
from ...history.edit import Edit

LONGEST_POOL_NAME = 20
SWEEP = "sweep"  # the step that deletes a group's servers
_LONGEST_STEM = 23  # with the location, the mark and the autoscaler's 16 digits, a node's name has 52 characters
# What a server gets only as it joins, beside its pool's own settings.
_SHARED_SETTINGS = (
    "addons.cloudController",
    "hetzner.image",
    "hetzner.nameservers",
    "ingress.controller",
    "kubernetes.allowCgroupV1",
    "kubernetes.kubelet",
    "kubernetes.networkPolicy",
    "kubernetes.packages",
    "kubernetes.registries",
    "kubernetes.registryMirrors",
    "kubernetes.version",
    "maintenance.reboot",
    "maintenance.rebootWindow",
    "maintenance.securityUpdates",
    "ssh.authorizedKeys",
)


@dataclass(frozen=True)
class Group:
    name: str  # it starts the name of each of its servers, and is their label `hcloud/node-group`
    pool_name: str
    pool: Pool
    location: str
    server_type: str
    image: str
    min: int
    max: int


def mark_of(cluster: str) -> str:
    """Returns how the names of a cluster's groups end.

    The autoscaler claims every server in the project that has a group's name. The cluster `a-b` with the pool `c` must
    not share one with the cluster `a` and its pool `b-c`.
    """
    return f"-{digest(cluster)[:6]}"


def _share(total: int, place: int, places: int) -> int:
    return total // places + int(place < total % places)


def _of_pool(config: StackConfig, name: str, pool: Pool) -> Iterator[Group]:
    site, size = config.hetzner, pool.autoscale
    if not site or not size:
        return
    stem = f"{config.name[: max(1, _LONGEST_STEM - len(name) - 1)].rstrip('-')}-{name}"
    locations = pool.locations or (site.location,)
    for place, location in enumerate(locations[: size.max]):
        yield Group(
            name=f"{stem}-{location}{mark_of(config.name)}",
            pool_name=name,
            pool=pool,
            location=location,
            server_type=pool.server_type or site.default_server_type,
            image=(pool.image or site.image).lower(),
            min=_share(size.min, place, len(locations)),
            max=_share(size.max, place, len(locations)),
        )


def groups_of(config: StackConfig) -> list[Group]:
    return [group for name, pool in sorted(config.pools.items()) for group in _of_pool(config, name, pool)]


def saved_groups(edit: Edit) -> list[str]:
    """Names the groups that may have servers from earlier runs."""
    ending = f"{mark_of(edit.config.name)}-{SWEEP}"
    return sorted(name.removesuffix(f"-{SWEEP}") for name in edit.last.resources if name.endswith(ending))


def leaving_groups(edit: Edit) -> list[str]:
    staying = {group.name for group in groups_of(edit.config)}
    return [name for name in saved_groups(edit) if name not in staying]


def _is_within(path: str, blocks: Iterable[str]) -> bool:
    return any(f"{path}.".startswith(f"{block}.") for block in blocks)


def settings_of(group: Group, digests: Mapping[str, str]) -> dict[str, str]:
    """Picks the settings whose edit replaces the group's servers. A new release of Keelyard changes none of them."""
    pool = f"pools.{group.pool_name}"
    counted = (path for path in digests if _is_within(path, [pool, *_SHARED_SETTINGS]))
    return {path: digests[path] for path in counted if not _is_within(path, [f"{pool}.autoscale", f"{pool}.locations"])}


def has_new_settings(edit: Edit, group: Group) -> bool:
    return settings_of(group, edit.settings_before) != settings_of(group, settings.digests(edit.config))
