"""Says what `pulumi destroy` would lose, and what it would leave billed. Pulumi can't, as a destroy runs no program."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence

from ..history import exported, leads
from ..history.describe import names
from ..history.holdings import DataDisk, Holdings
from ..live.access import Access
from ..live.health import volumes
from ..live.membership.actions import known_or
from ..live.membership.api import Api, Json
from ..live.membership.observe import observe
from ..live.membership.picture import Picture, Unknown, Volume
from ..ssh.shell import Shell
from .screen import Tone, paint
from .status import PATIENCE, price_of_volumes

_MOST_NAMED = 100


def _listed(things: Sequence[str]) -> str:
    return names(things, _MOST_NAMED)


def _disks(disks: Sequence[DataDisk]) -> str:
    return _listed([f"{disk.name} ({disk.gibibytes}GiB)" for disk in disks])


def _volumes(listed: Sequence[Volume]) -> str:
    return _listed([f"{volume.title} ({volume.size})" for volume in listed])


def _bill(gigabytes: Sequence[int | None], provider: Mapping[str, str]) -> str:
    sizes = [size for size in gigabytes if size is not None]
    price = price_of_volumes(provider)
    if isinstance(price, Unknown) or len(sizes) < len(gigabytes):
        return "Hetzner goes on billing them"
    return f"They go on costing {sum(sizes) * price.amount:.2f} {price.currency} a month"


def _of_state(held: Holdings, provider: Mapping[str, str]) -> Iterator[str]:
    if held.machines:
        yield f"Delete: {_listed(held.machines)}, with all that is on their disks."
    if held.hosts:
        stays = "Their packages and your own files stay. One that doesn't answer is left as it is"
        yield f"Reset: {_listed(held.hosts)}. {stays}."
    if held.talos_nodes:
        yield f"Reset: {_listed(held.talos_nodes)}, to Talos' maintenance mode. Its config and all of /var are erased."
    if lost := [disk for disk in held.data_disks if not disk.is_kept]:
        yield f"Delete: the data disks {_disks(lost)}."
    if held.owns_cluster:
        yield "Delete: every Kubernetes object, the cluster's keys, and the snapshots on its machines."
        if not held.has_bucket:
            yield "Beware: The state knows of no bucket. Without one, nothing can bring this cluster back."
    if held.addresses:
        yield f"Delete: the public addresses {_listed(held.addresses)}."
    if held.dns_records:
        yield f"Delete: the DNS records of {_listed(held.dns_records)}. Those that were taken over are put back."
    if held.foreign:
        yield f"Delete: the program's own resources {_listed(held.foreign)}."
    if held.has_joined:
        yield "Leave: the nodes are drained first. The cluster that they have joined goes on without them."
    if kept := [disk for disk in held.data_disks if disk.is_kept]:
        yield f"Still billed: the data disks {_disks(kept)}. {_bill([disk.gibibytes for disk in kept], provider)}."
    if held.has_bucket:
        yield "Still billed: the bucket of backup.s3, with its snapshots and any copy of the state."


def _of_volumes(held: Holdings, access: Access, listed: Sequence[Volume], nodes: Sequence[str]) -> Iterator[str]:
    kept_disks = [disk.name for disk in held.data_disks if disk.is_kept]
    if lost := [volume for volume in listed if volume.nodes & {*held.machines, *held.talos_nodes}]:
        unless = ", unless they are on a data disk that stays" if kept_disks else ""
        yield f"Delete: the local volumes {_volumes(lost)}{unless}."
    if on_hosts := [volume for volume in listed if volume.nodes & {*held.hosts}]:
        yield f"Keep: the folders of the local volumes {_volumes(on_hosts)}, on their hosts."
    if access.parents:  # the others are the cluster's, which stays
        return
    if billed := [volume for volume in listed if volumes.is_billed(volume)]:
        bill = _bill([volumes.gigabytes(volume) for volume in billed], access.hcloud)
        yield f"Still billed: Hetzner's volumes of {_volumes(billed)}. {bill}, until you delete them there."
    if others := [one for one in listed if not volumes.is_billed(one) and not one.nodes & {*nodes}]:
        found = f"Keelyard doesn't know where {_volumes(others)} keep their data"
        yield f"Beware: {found}. It is lost if that is on the nodes, as with Longhorn, and stays if it is not."


def _of_cluster(held: Holdings, access: Access, picture: Picture) -> Iterator[str]:
    nodes = known_or(picture.nodes, {})
    if not access.parents and (joined := sorted({node.stack for node in nodes.values()} - {"", access.name})):
        yield f"Beware: The nodes of {_listed(joined)} have joined this cluster. Destroy their stacks first."
    if access.autoscales:
        running = _listed([name for name, node in nodes.items() if node.is_autoscaled])
        yield f"Delete: every autoscaled server{f', which is now {running}' if running else ''}."
    if isinstance(picture.volumes, Unknown):
        fate = "Local ones go with their machines. Hetzner's stay, and are billed: `hcloud volume list` shows them"
        yield f"Beware: {access.name} could not be asked for its volumes. {fate}. {picture.volumes.reason}"
    else:
        yield from _of_volumes(held, access, picture.volumes, [*nodes, *access.nodes])


def _look(access: Access) -> Picture:
    async def question(api: Api) -> Picture:
        return await observe(api, "volumes")

    seen = asyncio.run(access.api(Shell("look", patience=0)).ask(question, PATIENCE))
    return Picture(nodes=seen, volumes=seen) if isinstance(seen, Unknown) else seen


def show(export: Json) -> int:
    """Returns 1 if a cluster could not be asked, as the list may then lack something."""
    held, clusters = Holdings.of(export), exported.clusters(export).values()
    pictures = [(access, _look(access)) for access in clusters]
    sentences = list(_of_state(held, next((access.hcloud for access in clusters if access.hcloud), {})))
    for access, picture in pictures:
        sentences += _of_cluster(held, access, picture)
    if held.protected:
        found = f"`pulumi destroy` stops at {names(held.protected)}"
        why = "That comes from `protect`, or from a VM's data disk without `deleteWithNode`"
        print(paint(f"Protected: {found}. {why}. Once that is lifted:", Tone.NOTABLE))
    for sentence in leads.danger_first(sentences):
        print(paint(sentence, Tone.BAD if leads.is_danger(sentence) else Tone.PLAIN))
    print("Nothing was changed. `pulumi destroy` does this." if sentences else "This stack holds no cluster.")
    return int(any(isinstance(picture.volumes, Unknown) for _, picture in pictures))
