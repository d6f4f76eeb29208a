"""Builds each site's machines, links the sites through the hub, and hands them to kubeadm as one site.

A stack that joins a cluster with several sites has no hub. It adds its own peers to the parent's.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from ipaddress import IPv4Address, IPv4Network
from typing import Any

from pulumi import ComponentResource, Input, Output

from ...config import Node, Problem, StackConfig, sites
from ...config.addresses import is_address
from ...config.errors import refuse
from ...engine.hooks import stop_run
from ...engine.login import KeyPair, Login
from ...engine.site import CloudKind, Hub, Machine, Request, Site
from ...engine.step import IfDown
from ...lan.site import LanSite, make_machines
from ..joining.parent import Parent
from .public import Peering
from .tunnels import Layout, Tunnels


def build_sites(request: Request, parent: Parent | None) -> Site:
    config = request.config
    if parent:
        _refuse_unlinked(config, request.nodes, parent)
    cloud = None
    for kind in sites.kinds():
        if isinstance(kind, CloudKind) and kind.is_used(config):
            cloud = kind.build(_at(request, kind.name))
    if cloud and config.founding_site == config.cloud_site:
        site = cloud
    else:
        site = LanSite(_at(request, config.founding_site), parent.endpoint if parent else None).site
    if parent and parent.links:
        site = _link_to_parent(request, site, parent.links)
    elif request.edit.has_used("links"):  # they stay once there has been a second site, to take its tunnels away
        site = _link(request, site, cloud)
    if cloud:  # what it brings beside its machines holds whichever site is the founding one
        site = replace(
            site,
            front=cloud.front,
            reboot=cloud.reboot,
            cloud_secret=cloud.cloud_secret,
            others=cloud.others,
            hardware_of_others=cloud.hardware_of_others,
            outputs={**site.outputs, **cloud.outputs},
        )
    return site


def with_peering(request: Request, site: Site, parent: Parent | None) -> Site:
    """Finds the public hosts. It may wait until a machine has been made, to learn its address."""
    peering = request.parts.add(Peering(request, site, parent))
    return replace(site, peers=peering.offer()) if request.config.allow_join else site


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
    key = request.keys.tunnel_key(Output.from_input(f"hub {config.hub}"), config.wireguard.rotation)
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
        "plan": {**vars(layout), "edits": 1},  # a joined stack that is still on release 2 needs that key
        "hubs": [{"login": hub.login.written(), "id": hub.id} for hub in hubs if layout.hub_site],
        "networks": {site: list(map(str, cidrs)) for site, cidrs in config.wireguard.joined_networks.items()},
        "cloud": config.cloud_site or "",
        **({"hasOwnSeed": True} if request.keys.has_own_tunnel_seed else {}),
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


def _joined_site(config: StackConfig, offer: Mapping[str, Any]) -> str:
    """Returns the stack's site, which is empty while the cluster has only one."""
    if not offer["plan"]["hub_site"]:
        return ""
    site: str = (config.join and config.join.site) or offer["plan"]["founding_site"]
    return site


def _unrouted(config: StackConfig, offer: Mapping[str, Any], node: Node, address: str) -> Iterator[Problem]:
    site = _joined_site(config, offer)
    ranges = map(IPv4Network, offer["networks"].get(site, ()))
    if site not in ("", offer["cloud"]) and not any(IPv4Address(address) in cidr for cidr in ranges):
        remedy = f"Add it to wireguard.joinedNetworks.{site} in the parent's file, and run `pulumi up` there"
        yield Problem(node.path, f"the other sites have no route to {address}. {remedy}")


def _refuse_unlinked(config: StackConfig, nodes: Sequence[Node], parent: Parent) -> None:
    site = config.join and config.join.site
    offer = parent.links
    if site and not (offer and site in offer["networks"] and site != offer["plan"]["founding_site"]):
        remedy = f"Give its addresses as wireguard.joinedNetworks.{site} there, and run `pulumi up`"
        refuse([Problem("join.site", f"{parent.stack} has no link to a network named {site}. {remedy}")])
    if offer:
        known = (node for node in nodes if is_address(node.address))
        refuse(problem for node in known for problem in _unrouted(config, offer, node, str(node.address)))


def _link_to_parent(request: Request, own: Site, offer: Mapping[str, Any]) -> Site:
    """Returns the stack's own site, with tunnels to the hub that the parent's `join` output offers."""

    def checked(node: Node, address: str) -> str:
        """Checks an address again once it is known, as DHCP or a name may give it."""
        for problem in _unrouted(request.config, offer, node, address):
            stop_run(f"{problem.path}: {problem.message}")
        return address

    component = ComponentResource("keelyard:links:Joined", request.name, None, request.opts)
    site = _joined_site(request.config, offer)
    written: dict[str, Any] = {field.name: offer["plan"][field.name] for field in fields(Layout)}
    written |= {number: int(written[number]) for number in ("mtu", "rotation")}  # Pulumi gives floats
    machines = [replace(one, site=site, address=one.address.apply(partial(checked, one.node))) for one in own.machines]
    spokes = [] if site and site == offer["cloud"] else machines
    hubs = [Hub(Login.read(hub["login"]), hub["id"], (), IfDown.FAIL) for hub in offer["hubs"] if spokes]
    request.parts.add(Tunnels(Layout(**written), component, hubs, spokes, has_own_seed="hasOwnSeed" in offer))
    component.register_outputs({"site": site})
    return replace(own, machines=machines, linked={machine.name for machine in spokes if site})
