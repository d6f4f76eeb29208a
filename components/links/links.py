"""Makes the machines of the other networks, and links all sites through the hub."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pulumi import ComponentResource, Input, Output, Resource

from ..config.checks.cluster import is_address
from ..lan.site import make_machines
from ..machine import Hub, Machine, Site
from ..site_kind import Request
from .plan import Plan
from .tunnels import Tunnels


class Links(ComponentResource):
    """`site` is the founding one with the machines of all, each ready once it has its link.

    :param cloud: Its gateways are the hub, and the default route of its nodes. It may be the founding site.
    :param edits: Changes with the links' settings.
    """

    def __init__(self, request: Request, founding: Site, cloud: Site | None, edits: int) -> None:
        super().__init__("keelyard:links:Links", request.name, None, request.opts)
        config = self._config = request.config
        far = [node for node in request.nodes if node.site not in (config.founding_site, config.cloud_site)]
        made = [*founding.machines, *(cloud.machines if cloud and cloud is not founding else ())]
        made += make_machines(replace(request, nodes=far), self)
        machines = [replace(machine, site=machine.node.site * bool(config.remote_sites)) for machine in made]

        # With the same key for a new hub, a node would go on answering the old one.
        self._key = request.keys.tunnel_key(Output.from_input(f"hub {config.hub} {config.wireguard.rotation}"))
        self._node = next((machine for machine in machines if machine.name == config.wireguard.hub), None)
        self._hubs = [*cloud.hubs] if cloud else []
        if node := self._node:
            self._hubs = [
                Hub(node.login, node.id, node.ready, request.behind.hold(node.name, node.id, in_any_role=True))
            ]
        self._spokes = [m for m in machines if m.node.site != config.cloud_site and m is not self._node]
        plan = self._plan(machines, cloud, edits)
        self._tunnels = Tunnels(request, plan, founding.endpoint, self._spokes, self)

        admitted = self._on_hubs(prune=False)
        ready = {machine.name: self._tunnels.on_node(machine, prune=False) for machine in self._spokes}
        ready |= {m.name: self._tunnels.behind_hub(m) for m in machines if m.node.site == config.cloud_site}
        ready |= {node.name: admitted[0]} if node else {}
        self.site = replace(
            founding,
            machines=[replace(machine, ready=ready[machine.name]) for machine in machines],
            hubs=self._hubs,
            linked={machine.name for machine in self._spokes if config.remote_sites},
            links=self._offer(plan),
        )
        self.register_outputs({"sites": config.remote_sites})

    def _plan(self, machines: Sequence[Machine], cloud: Site | None, edits: int) -> Plan:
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
        return Plan(
            edits=edits,
            founding_site=config.founding_site,
            hub_site=hub_site * bool(config.remote_sites),
            hub_address=settings.hub_address or (node and node.node.address) or nearby,
            hub_address_nearby=nearby,
            hub_key=Output.unsecret(self._key.public),
            mtu=settings.mtu,
            rotation=settings.rotation,
            ranges=ranges,
            api_servers=[] if is_reached else [machine.address for machine in control_planes],
        )

    def _offer(self, plan: Plan) -> dict[str, Any]:
        joined = {site: [*map(str, cidrs)] for site, cidrs in self._config.wireguard.joined_networks.items()}
        hubs = [{"login": hub.login.written(), "id": hub.id} for hub in self._hubs if plan.hub_site]
        return {"plan": vars(plan), "hubs": hubs, "networks": joined, "cloud": self._config.cloud_site or ""}

    def _on_hubs(self, *after: Resource, prune: bool) -> list[Resource]:
        return [self._tunnels.on_hub(hub, *after, prune=prune, key=self._key, node=self._node) for hub in self._hubs]

    def shut_out(self, removed: Resource) -> list[Resource]:
        on_nodes = [self._tunnels.on_node(machine, removed, prune=True) for machine in self._spokes]
        return [*self._on_hubs(removed, prune=True), *on_nodes]
