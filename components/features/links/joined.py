"""The links of a stack that joins a cluster with several sites. It adds its own peers to the parent's hub."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from ipaddress import IPv4Address, IPv4Network
from typing import Any

from pulumi import ComponentResource

from ...config import Node, Problem, StackConfig
from ...config.addresses import is_address
from ...config.errors import refuse
from ...engine.hooks import stop_run
from ...engine.login import Login
from ...engine.machine import Hub, Site
from ...engine.site import Request
from ...engine.step import IfDown
from ..joining.parent import Parent
from .tunnels import Layout, Tunnels


def _site(config: StackConfig, offer: Mapping[str, Any]) -> str:
    """Returns the stack's site, which is empty while the cluster has only one."""
    if not offer["plan"]["hub_site"]:
        return ""
    site: str = (config.join and config.join.site) or offer["plan"]["founding_site"]
    return site


def _outside(config: StackConfig, offer: Mapping[str, Any], node: Node, address: str) -> Iterator[Problem]:
    site = _site(config, offer)
    ranges = map(IPv4Network, offer["networks"].get(site, ()))
    if site not in ("", offer["cloud"]) and not any(IPv4Address(address) in cidr for cidr in ranges):
        remedy = f"Add it to wireguard.joinedNetworks.{site} in the parent's file, and run `pulumi up` there"
        yield Problem(node.path, f"the other sites have no route to {address}. {remedy}")


def refuse_unlinked(config: StackConfig, nodes: Sequence[Node], parent: Parent) -> None:
    site = config.join and config.join.site
    offer = parent.links
    if site and not (offer and site in offer["networks"] and site != offer["plan"]["founding_site"]):
        remedy = f"Give its addresses as wireguard.joinedNetworks.{site} there, and run `pulumi up`"
        refuse([Problem("join.site", f"{parent.stack} has no link to a network named {site}. {remedy}")])
    if offer:
        known = (node for node in nodes if is_address(node.address))
        refuse(problem for node in known for problem in _outside(config, offer, node, str(node.address)))


def link_to_parent(request: Request, own: Site, offer: Mapping[str, Any]) -> Site:
    """Returns the stack's own site, with tunnels to the hub that the parent's `join` output offers."""

    def checked(node: Node, address: str) -> str:
        """Checks an address again once it is known, as DHCP or a name may give it."""
        for problem in _outside(request.config, offer, node, address):
            stop_run(f"{problem.path}: {problem.message}")
        return address

    component = ComponentResource("keelyard:links:Joined", request.name, None, request.opts)
    site = _site(request.config, offer)
    written: dict[str, Any] = {field.name: offer["plan"][field.name] for field in fields(Layout)}
    written |= {number: int(written[number]) for number in ("edits", "mtu", "rotation")}  # Pulumi gives floats
    machines = [replace(one, site=site, address=one.address.apply(partial(checked, one.node))) for one in own.machines]
    spokes = [] if site and site == offer["cloud"] else machines
    hubs = [Hub(Login.read(hub["login"]), hub["id"], (), IfDown.FAIL) for hub in offer["hubs"] if spokes]
    request.parts.add(Tunnels(Layout(**written), component, hubs, spokes))
    component.register_outputs({"site": site})
    return replace(own, machines=machines, linked={machine.name for machine in spokes if site})
