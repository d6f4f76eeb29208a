"""The nodes' servers."""

from collections.abc import Container

import pulumi_hcloud as hcloud
from pulumi import ComponentResource, Output, ResourceOptions

from ..config import Node
from ..engine.login import Login
from ..engine.machine import Machine, Named, Place
from ..engine.private import without_dependencies
from ..engine.script import Script
from ..engine.site import Request
from ..engine.step import Step
from ..ssh import script
from . import first_boot, volumes
from .common import Placement, number
from .gateway import Gateway
from .network import PrivateNetwork
from .settings import DATACENTERS, PLACEMENT_GROUP_SIZE

_HETZNER_RESOLVERS = ("185.12.64.1", "185.12.64.2")


class Servers(ComponentResource):
    """A server for each node, with no public address. Each ten nodes of a pool are spread over different hosts.

    :param gateway: The way in for SSH, and the way out for everything else.
    :param ssh_key: The stack's key at Hetzner.
    :param known: The nodes that may have joined. Any other is made anew if its making failed halfway.
    :param guard_ingress: Whether ports 80 and 443 accept only the ingress balancer.
    """

    def __init__(
        self,
        request: Request,
        placement: Placement,
        network: PrivateNetwork,
        gateway: Gateway,
        ssh_key: hcloud.SshKey,
        known: Container[str],
        opts: ResourceOptions,
        *,
        guard_ingress: bool,
    ) -> None:
        super().__init__("keelyard:hetzner:Servers", f"{request.name}-servers", None, opts)
        self._request, self._placement, self._network, self._known = request, placement, network, known
        self._keys, nodes = request.keys, request.nodes
        self._groups: dict[str, hcloud.PlacementGroup] = {}
        self.machines = [self._set_up(node, self._server(node, ssh_key), gateway, guard_ingress) for node in nodes]
        self.register_outputs({"addresses": {machine.name: machine.address for machine in self.machines}})

    def _group(self, node: Node) -> hcloud.PlacementGroup:
        name = f"{self._placement.cluster}-{node.pool_name}-spread-{(int(node.number) - 1) // PLACEMENT_GROUP_SIZE + 1}"
        if name not in self._groups:
            labels, options = self._placement.labels(), ResourceOptions(parent=self)
            self._groups[name] = hcloud.PlacementGroup(name, name=name, type="spread", labels=labels, opts=options)
        return self._groups[name]

    def _server(self, node: Node, ssh_key: hcloud.SshKey) -> hcloud.Server:
        placement, settings = self._placement, self._placement.settings
        server_type = node.pool.server_type or settings.default_server_type
        image = (node.pool.image or settings.image).lower()
        group = self._group(node)
        server = hcloud.Server(
            node.name,
            name=node.name,
            server_type=server_type,
            image=image,
            location=placement.location(node.name),
            ssh_keys=[without_dependencies(ssh_key.id)],
            user_data=first_boot.user_data(self._keys, node.name),
            public_nets=[hcloud.ServerPublicNetArgs(ipv4_enabled=False, ipv6_enabled=False)],
            networks=[hcloud.ServerNetworkArgs(subnet_id=self._network.nodes.id, ip=node.address)],
            placement_group_id=without_dependencies(number(group)),
            labels=placement.labels(role=node.pool.role, pool=node.pool_name, ingress=str(node.serves_ingress).lower()),
            delete_protection=placement.protect,
            rebuild_protection=placement.protect,
            opts=first_boot.kept_as_made(
                self,
                str(node.address),
                ssh_key,
                group,
                holds_data=node.name in self._known,
                rebuild=self._request.rebuild(node.name),
            ),
        )
        remedy = f"New nodes get the new one: {node.pool.new_numbers}."
        first_boot.report_image(node.name, server, image, remedy)
        return server

    def _set_up(self, node: Node, server: hcloud.Server, gateway: Gateway, guard_ingress: bool) -> Machine:
        address, keys = str(node.address), self._keys
        login = Login(node.name, address, keys.private_key, keys.host_key(node.name).public, jump=gateway.login)
        route = {"ADDRESS": address, "ROUTER": self._network.router}
        data = {
            "PREPARED": node.pool.prepared,
            "NAMESERVERS": [*map(str, self._placement.settings.nameservers or _HETZNER_RESOLVERS)],
            "ROUTE_PROGRAM": script.Program("hetzner/scripts/keep-route.sh", route),
            "BALANCER": self._network.ingress_address if guard_ingress else "",
        }
        setup = Script("network", first_boot.setup_scripts("node"), data, seconds=900, secret=False)
        step = Step("network", first_boot.set_up(login, setup, keys, server, self._placement.pinned))
        ready = self._request.steps.declare(step, self, Named(node.name, server.id), [server, gateway.ready])
        provider_id = Output.concat("hcloud://", server.id)
        place = Place(location := self._placement.location(node.name), DATACENTERS[location])
        more = (place, self._placement.hardware.get(node.name), volumes.attach(self._placement, node, server, self))
        return Machine(node, server.id, Output.from_input(address), login, server, ready, provider_id, *more)
