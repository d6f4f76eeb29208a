"""Builds each site's machines, links the sites through the hub, and hands them to kubeadm as one site."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pulumi import ComponentResource, Input, Output

from ...config import sites
from ...config.addresses import is_address
from ...engine.keys import KeyPair
from ...engine.machine import Hub, Machine, Site
from ...engine.site import CloudKind, Request
from ...engine.step import IfDown
from ...lan.site import LanSite, make_machines
from ..joining.parent import Parent
from .joined import link_to_parent, refuse_unlinked
from .public import Peering
from .tunnels import Layout, Tunnels


def build_sites(request: Request, parent: Parent | None) -> Site:
    config = request.config
    if parent:
        refuse_unlinked(config, request.nodes, parent)
    cloud = None
    for kind in sites.kinds():
        if isinstance(kind, CloudKind) and kind.is_used(config):
            cloud = kind.build(_at(request, kind.name))
    if cloud and config.founding_site == config.cloud_site:
        site = cloud
    else:
        site = LanSite(_at(request, config.founding_site), parent.endpoint if parent else None).site
    if parent and parent.links:
        site = link_to_parent(request, site, parent.links)
    elif request.edit.revision("links"):  # they stay once there has been a second site, to take its tunnels away
        site = _link(request, site, cloud)
    if cloud:  # what it brings beside its machines holds whichever site is the founding one
        site = replace(
            site,
            front=cloud.front,
            reboot=cloud.reboot,
            cloud_secret=cloud.cloud_secret,
            others=cloud.others,
            outputs={**site.outputs, **cloud.outputs},
        )
    peering = request.parts.add(Peering(request, site, parent))
    return replace(site, peers=peering.offer()) if config.allow_join else site


def _at(request: Request, site: str) -> Request:
    return replace(request, nodes=[node for node in request.nodes if node.site == site])


def _link(request: Request, founding: Site, cloud: Site | None) -> Site:
    """Makes the machines of the other networks, and returns the founding site with the machines of all.

    :param cloud: Its gateways are the hub, and the default route of its nodes. It may be the founding site.
    """
    config = request.config
    component = ComponentResource("keelyard:links:Links", request.name, None, request.opts)
    machines = list(founding.machines)
    if cloud and cloud is not founding:
        machines += cloud.machines
    far = [node for node in request.nodes if node.site not in (config.founding_site, config.cloud_site)]
    machines += make_machines(replace(request, nodes=far), component)
    if config.remote_sites:
        machines = [replace(machine, site=machine.node.site) for machine in machines]

    # With the same key for a new hub, a node would go on answering the old one.
    key = request.keys.tunnel_key(Output.from_input(f"hub {config.hub} {config.wireguard.rotation}"))
    hub_node = next((machine for machine in machines if machine.name == config.wireguard.hub), None)
    hubs = list(cloud.hubs) if cloud else []
    if hub_node:
        hubs = [Hub(hub_node.login, hub_node.id, [hub_node.ready], IfDown.SKIP)]
    in_cloud = [machine for machine in machines if machine.node.site == config.cloud_site]
    spokes = [machine for machine in machines if machine.node.site != config.cloud_site and machine is not hub_node]
    layout = _layout(request, machines, cloud, hub_node, key)
    request.parts.add(Tunnels(layout, component, hubs, spokes, in_cloud, key, hub_node))
    component.register_outputs({"sites": config.remote_sites})

    offer = {
        "plan": vars(layout),
        "hubs": [{"login": hub.login.written(), "id": hub.id} for hub in hubs if layout.hub_site],
        "networks": {site: list(map(str, cidrs)) for site, cidrs in config.wireguard.joined_networks.items()},
        "cloud": config.cloud_site or "",
    }
    linked = {machine.name for machine in spokes} if config.remote_sites else set()
    return replace(founding, machines=machines, hubs=hubs, linked=linked, links=offer)


def _layout(
    request: Request, machines: Sequence[Machine], cloud: Site | None, hub_node: Machine | None, key: KeyPair
) -> Layout:
    config, settings = request.config, request.config.wireguard
    ranges: list[list[Any]] = [[config.cloud_site, cloud.network]] if cloud else []
    ranges += [[m.site, Output.concat(m.address, "/32")] for m in machines if m.node.site != config.cloud_site]
    ranges += [[site, str(cidr)] for site, cidrs in settings.joined_networks.items() for cidr in cidrs]
    hub_site = config.cloud_site or ""
    nearby: Input[str] = cloud.endpoint.public_host if cloud else ""
    if hub_node:
        hub_site, nearby = hub_node.site, hub_node.address
    control_planes = [machine for machine in machines if machine.node.is_control_plane]
    host = config.api_endpoint.host
    endpoint_is_a_node = is_address(host) and host in (machine.node.address for machine in control_planes)
    endpoint_is_reached = config.founding_site == config.cloud_site or endpoint_is_a_node
    return Layout(
        edits=request.edit.revision("links"),
        founding_site=config.founding_site,
        hub_site=hub_site if config.remote_sites else "",
        hub_address=settings.hub_address or (hub_node and hub_node.node.address) or nearby,
        hub_address_nearby=nearby,
        hub_key=Output.unsecret(key.public),
        mtu=settings.mtu,
        rotation=settings.rotation,
        ranges=ranges,
        api_servers=[] if endpoint_is_reached else [machine.address for machine in control_planes],
    )
