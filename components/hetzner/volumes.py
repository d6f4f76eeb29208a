"""A node's data disks."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pulumi
import pulumi_hcloud as hcloud
from pulumi import Output, Resource, ResourceOptions

from ..config import Node, Problem
from ..engine.machine import Disks
from .account import Account
from .common import Placement, deletes_first, number
from .inventory import Inventory


def _names(node: Node) -> list[str]:
    return [f"{node.name}-{disk.id}" for disk in node.pool.data_disks]


def kept(account: Account, inventory: Inventory, nodes: Sequence[Node]) -> dict[str, dict[str, Any]]:
    """By name, the volumes that outlived their nodes, and that nodes of the file would have again."""
    missing = {name for node in nodes for name in _names(node)} - inventory.labelled("Volume").keys()
    listed = account.every("/volumes", label_selector=f"keelyard/cluster={inventory.cluster}") if missing else []
    return {volume["name"]: volume for volume in listed if volume["name"] in missing}


def locations(inventory: Inventory, nodes: Sequence[Node], outlived: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """A volume can't move, so its node comes to it."""
    known = {name: volume["location"] for name, volume in inventory.labelled("Volume").items()}
    known |= {name: volume["location"]["name"] for name, volume in outlived.items()}
    return {node.name: known[name] for node in nodes for name in _names(node) if name in known}


def take_over(
    nodes: Sequence[Node], outlived: Mapping[str, Mapping[str, Any]], imports: dict[str, str]
) -> Iterator[Problem]:
    for node in nodes:
        for name, disk in zip(_names(node), node.pool.data_disks, strict=True):
            if not (volume := outlived.get(name)):
                continue
            found, path = f"this project has the volume {name} already", f"{node.path}.dataDisks"
            if volume["server"]:
                yield Problem(path, f"{found}, and a server uses it. Detach it, or give the disk another `name`")
            elif volume["size"] > disk.gibibytes:
                yield Problem(path, f"{found}, with {volume['size']}GiB. Give at least that, or another `name`")
            else:
                imports[f"volume {name}"] = str(volume["id"])
                fate = " It is deleted with the node." * disk.delete_with_node
                pulumi.log.info(f"Take over: the volume {name}, with the data that it holds.{fate}")


def attach(placement: Placement, node: Node, server: hcloud.Server, parent: Resource) -> Disks:
    devices, attached = {}, list[Resource]()
    for name, disk in zip(_names(node), node.pool.data_disks, strict=True):
        volume = hcloud.Volume(
            name,
            name=name,
            size=disk.gibibytes,
            location=placement.location(node.name),
            labels=placement.labels(),
            delete_protection=placement.protect,
            opts=ResourceOptions(
                parent=parent,
                retain_on_delete=not disk.delete_with_node,
                import_=placement.imports.get(f"volume {name}"),
                ignore_changes=["location"],  # which would replace it
            ),
        )
        # In turn, as each locks the server.
        options = deletes_first(parent, *attached[-1:])
        attached.append(hcloud.VolumeAttachment(name, volume_id=number(volume), server_id=number(server), opts=options))
        devices[disk.id] = Output.concat("/dev/disk/by-id/scsi-0HC_Volume_", volume.id)
    return Disks(devices, attached)
