"""The private network."""

import pulumi_hcloud as hcloud
from pulumi import ComponentResource, ResourceOptions

from .common import Placement, deletes_first, number
from .settings import NETWORK_ZONES


class PrivateNetwork(ComponentResource):
    """A network with one subnet for the gateway and the balancers, and one for the nodes.

    :param placement: The cluster, and its `hetzner` settings.
    """

    def __init__(self, name: str, placement: Placement, opts: ResourceOptions | None = None) -> None:
        super().__init__("keelyard:hetzner:PrivateNetwork", name, None, opts)
        settings = placement.settings
        self.network = hcloud.Network(
            name,
            name=placement.cluster,
            ip_range=str(settings.network_cidr),
            labels=placement.labels(),
            delete_protection=placement.protect,
            opts=ResourceOptions(parent=self),
        )
        self.edge, self.nodes = (
            hcloud.NetworkSubnet(
                f"{name}-{part}",
                network_id=number(self.network),
                type="cloud",
                network_zone=NETWORK_ZONES[settings.location],
                ip_range=str(cidr),
                opts=deletes_first(self),
            )
            for part, cidr in (("edge", settings.edge_subnet), ("nodes", settings.node_subnet))
        )
        self.router, self.gateway_address, self.api_address, self.ingress_address = (
            str(settings.edge_subnet[host]) for host in (1, 2, 3, 4)
        )
        self.gateway_addresses = [self.gateway_address, str(settings.edge_subnet[5])]
        self.register_outputs({"networkId": self.network.id})
