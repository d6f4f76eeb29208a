"""What two gateways share, and what each is told of the other."""

import json
from collections.abc import Iterator
from typing import Any

import pulumi_hcloud as hcloud
from pulumi import Output, Resource, ResourceOptions

from ..ssh import script
from .common import Placement
from .inventory import Inventory
from .network import PrivateNetwork


def floating_address(name: str, placement: Placement, parent: Resource) -> hcloud.FloatingIp:
    """It names no server. The gateways assign it, so a refresh after a failover finds nothing to undo."""
    return hcloud.FloatingIp(
        name,
        name=f"{placement.cluster}-gateways",
        type="ipv4",
        home_location=placement.settings.location,
        labels=placement.labels(),
        delete_protection=placement.protect,
        opts=ResourceOptions(parent=parent),
    )


def data(
    placement: Placement, network: PrivateNetwork, index: int, server: hcloud.Server, floating: hcloud.FloatingIp | None
) -> dict[str, Any]:
    if not floating or not (token := placement.settings.failover_token):
        return {"FAILOVER_SETTINGS": "", "FAILOVER_PROGRAM": ""}
    settings = {
        "token": token.get_secret_value(),
        "cluster": placement.cluster,
        "isFirst": index == 0,
        "server": server.id,
        "network": network.network.id,
        "floatingId": floating.id,
        "floatingAddress": floating.ip_address,
        "address": network.gateway_addresses[index],
        "peer": network.gateway_addresses[1 - index],
    }
    return {
        "FAILOVER_SETTINGS": Output.from_input(settings).apply(lambda known: json.dumps(known, sort_keys=True)),
        "FAILOVER_PROGRAM": script.source("hetzner/scripts/failover.py"),
    }


def describe(placement: Placement, inventory: Inventory) -> Iterator[str]:
    first, is_pair = f"{placement.cluster}-gateway", placement.settings.gateways == 2
    fetch = "fetch kubeconfig, sshConfig and knownHosts again, and run `pulumi up` in each joined stack"
    if is_pair and first in inventory.servers and f"{first}-2" not in inventory.servers:
        yield (
            f"Gateways: {first}-2 is added, and nothing restarts. Kubeconfigs that you have go on working while "
            f"{first} runs. Failover needs a new kubeconfig, with the floating address: {fetch}."
        )
    elif not is_pair and inventory.labelled("FloatingIp"):
        yield (
            f"Beware: {first}-2 and the floating address are deleted, and the nodes' way out is cut for some seconds. "
            f"Kubeconfigs with that address stop working: {fetch}."
        )
