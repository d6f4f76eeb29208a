"""Makes the nodes' servers."""

from collections.abc import Sequence

import pulumi_hcloud as hcloud
from pulumi import ComponentResource, Output, Resource, ResourceOptions

from ..config import Node
from ..engine.private import without_dependencies
from ..engine.site import Machine, Named, Place
from ..engine.step import Script, Step
from ..ssh import script
from . import first_boot, volumes
from .gateway import Gateway
from .network import PrivateNetwork
from .project import Project, numeric_id
from .settings import DATACENTERS, PLACEMENT_GROUP_SIZE

_HETZNER_RESOLVERS = ("185.12.64.1", "185.12.64.2")


def network_script(project: Project, node: Node) -> Script:
    settings = project.settings
    route = {"ADDRESS": str(node.address), "ROUTER": settings.router}
    data = {
        "PREPARED": node.pool.prepared,
        "NAMESERVERS": [*map(str, settings.nameservers or _HETZNER_RESOLVERS)],
        "ROUTE_PROGRAM": script.Program("hetzner/scripts/keep-route.sh", route),
        "BALANCER": settings.ingress_address if project.has_ingress_balancer else "",
    }
    return Script("network", first_boot.setup_scripts("node"), data, seconds=900, secret=False)


class Servers(ComponentResource):
    """Has a server for each node, with no public address. Each ten nodes of a pool are spread over different hosts."""

    def __init__(
        self,
        project: Project,
        network: PrivateNetwork,
        gateway: Gateway,
        ssh_key: hcloud.SshKey,
        before_control_planes: Sequence[Resource],
        opts: ResourceOptions,
    ) -> None:
        super().__init__("keelyard:hetzner:Servers", f"{project.request.name}-servers", None, opts)
        self._project, self._network = project, network
        self._before_control_planes = before_control_planes
        self._groups: dict[str, hcloud.PlacementGroup] = {}
        self.machines = [self._set_up(node, self._server(node, ssh_key), gateway) for node in project.request.nodes]
        self.register_outputs({"addresses": {machine.name: machine.address for machine in self.machines}})

    def _group(self, node: Node) -> hcloud.PlacementGroup:
        number = (int(node.number) - 1) // PLACEMENT_GROUP_SIZE + 1
        name = f"{self._project.cluster}-{node.pool_name}-spread-{number}"
        if name not in self._groups:
            self._groups[name] = hcloud.PlacementGroup(
                name, name=name, type="spread", labels=self._project.labels(), opts=ResourceOptions(parent=self)
            )
        return self._groups[name]

    def _server(self, node: Node, ssh_key: hcloud.SshKey) -> hcloud.Server:
        project = self._project
        group = self._group(node)
        server = first_boot.make_server(
            project,
            node.name,
            str(node.address),
            parent=self,
            after=[ssh_key, group, *(self._before_control_planes if node.is_control_plane else ())],
            ssh_keys=[without_dependencies(ssh_key.id)],
            public_nets=[hcloud.ServerPublicNetArgs(ipv4_enabled=False, ipv6_enabled=False)],
            networks=[hcloud.ServerNetworkArgs(subnet_id=self._network.nodes.id, ip=node.address)],
            placement_group_id=without_dependencies(numeric_id(group)),
            labels=project.labels(role=node.pool.role, pool=node.pool_name, ingress=str(node.serves_ingress).lower()),
        )
        first_boot.warn_of_old_image(project, node.name, server, f"New nodes get the new one: {node.pool.new_numbers}.")
        return server

    def _set_up(self, node: Node, server: hcloud.Server, gateway: Gateway) -> Machine:
        project, request = self._project, self._project.request
        address = str(node.address)
        host_key = request.keys.host_key(node.name)
        login = request.keys.login(node.name, address, jump=gateway.login)
        step = Step("network", first_boot.set_up(project, server, login, host_key, network_script(project, node)))
        location = project.orders[node.name].location
        return Machine(
            node,
            server.id,
            Output.from_input(address),
            login,
            resource=server,
            ready=request.steps.declare(step, self, Named(node.name, server.id), [server, gateway.ready]),
            provider_id=Output.concat("hcloud://", server.id),
            place=Place(location, DATACENTERS[location]),
            hardware=project.hardware.get(node.name),
            disks=volumes.attach(project, node, server, self),
        )
