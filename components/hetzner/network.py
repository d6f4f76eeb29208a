"""Makes the private network."""

import pulumi_hcloud as hcloud
from pulumi import ComponentResource, ResourceOptions

from .project import Project, deletes_first, numeric_id
from .settings import NETWORK_ZONES


class PrivateNetwork(ComponentResource):
    """Has one subnet for the gateways and the balancers, each at a fixed address, and one for the nodes."""

    def __init__(self, project: Project, opts: ResourceOptions) -> None:
        name = f"{project.request.name}-network"
        super().__init__("keelyard:hetzner:PrivateNetwork", name, None, opts)
        settings = project.settings
        self.network = hcloud.Network(
            name,
            name=project.cluster,
            ip_range=str(settings.network_cidr),
            labels=project.labels(),
            delete_protection=project.config.protect,
            opts=ResourceOptions(parent=self),
        )
        self.edge, self.nodes = (
            hcloud.NetworkSubnet(
                f"{name}-{part}",
                network_id=numeric_id(self.network),
                type="cloud",
                network_zone=NETWORK_ZONES[settings.location],
                ip_range=str(cidr),
                opts=deletes_first(self),
            )
            for part, cidr in (("edge", settings.edge_subnet), ("nodes", settings.node_subnet))
        )
        self.router = settings.router
        self.gateway_addresses = [str(settings.edge_subnet[2]), str(settings.edge_subnet[5])]
        self.api_address = str(settings.edge_subnet[3])  # kubeadm's endpoint
        self.ingress_address = settings.ingress_address
        self.register_outputs({"networkId": self.network.id})
