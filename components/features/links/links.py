"""Makes the machines of the other networks, and links all sites through the hub."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pulumi import ComponentResource, Input, Output

from ...config.addresses import is_address
from ...engine.machine import Hub, Machine, Site
from ...engine.site import Request
from ...engine.step import IfDown
from ...lan.site import make_machines
from .layout import Layout
from .tunnels import OwnHub, Tunnels


class Links(ComponentResource):
    """`site` is the founding one, with the machines of all.

    :param cloud: Its gateways are the hub, and the default route of its nodes. It may be the founding site.
    """

    def __init__(self, request: Request, founding: Site, cloud: Site | None) -> None:
        super().__init__("keelyard:links:Links", request.name, None, request.opts)
        config = self._config = request.config
        machines = list(founding.machines)
        if cloud and cloud is not founding:
            machines += cloud.machines
        far = [node for node in request.nodes if node.site not in (config.founding_site, config.cloud_site)]
        machines += make_machines(replace(request, nodes=far), self)
        if config.remote_sites:
            machines = [replace(machine, site=machine.node.site) for machine in machines]

        # With the same key for a new hub, a node would go on answering the old one.
        self._key = request.keys.tunnel_key(Output.from_input(f"hub {config.hub} {config.wireguard.rotation}"))
        self._node = node = next((machine for machine in machines if machine.name == config.wireguard.hub), None)
        self._hubs = list(cloud.hubs) if cloud else []
        if node:
            self._hubs = [Hub(node.login, node.id, [node.ready], IfDown.SKIP)]
        in_cloud = [machine for machine in machines if machine.node.site == config.cloud_site]
        spokes = [machine for machine in machines if machine.node.site != config.cloud_site and machine is not node]
        layout = self._layout(machines, cloud, request.edit.revision("links"))
        own_hub = OwnHub(self._key, node)
        request.parts.add(Tunnels(request, layout, founding.endpoint, self, self._hubs, spokes, in_cloud, own_hub))
        linked = {machine.name for machine in spokes} if config.remote_sites else set()
        self.site = replace(founding, machines=machines, hubs=self._hubs, linked=linked, links=self._offer(layout))
        self.register_outputs({"sites": config.remote_sites})

    def _layout(self, machines: Sequence[Machine], cloud: Site | None, edits: int) -> Layout:
        config, settings, node = self._config, self._config.wireguard, self._node
        ranges: list[list[Any]] = [[config.cloud_site, cloud.network]] if cloud else []
        ranges += [[m.site, Output.concat(m.address, "/32")] for m in machines if m.node.site != config.cloud_site]
        ranges += [[site, str(cidr)] for site, cidrs in settings.joined_networks.items() for cidr in cidrs]
        nearby: Input[str] = node.address if node else cloud.endpoint.public_host if cloud else ""
        hub_site = node.site if node else config.cloud_site or ""
        control_planes = [machine for machine in machines if machine.node.is_control_plane]
        host = config.api_endpoint.host
        is_a_node = is_address(host) and host in (machine.node.address for machine in control_planes)
        is_reached = config.founding_site == config.cloud_site or is_a_node
        return Layout(
            edits=edits,
            founding_site=config.founding_site,
            hub_site=hub_site if config.remote_sites else "",
            hub_address=settings.hub_address or (node and node.node.address) or nearby,
            hub_address_nearby=nearby,
            hub_key=Output.unsecret(self._key.public),
            mtu=settings.mtu,
            rotation=settings.rotation,
            ranges=ranges,
            api_servers=[] if is_reached else [machine.address for machine in control_planes],
        )

    def _offer(self, layout: Layout) -> dict[str, Any]:
        joined = {site: [*map(str, cidrs)] for site, cidrs in self._config.wireguard.joined_networks.items()}
        hubs = [{"login": hub.login.written(), "id": hub.id} for hub in self._hubs if layout.hub_site]
        return {"plan": vars(layout), "hubs": hubs, "networks": joined, "cloud": self._config.cloud_site or ""}
