"""The links of a stack that joins a cluster with several sites. It adds its own peers to the parent's hub."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from ipaddress import IPv4Address, IPv4Network
from typing import Any

from pulumi import ComponentResource, Output

from ...config import Node, Problem, StackConfig
from ...config.addresses import is_address
from ...config.errors import refuse
from ...engine.hooks import stop_run
from ...engine.login import Login
from ...engine.machine import Hub, Machine, Site
from ...engine.site import Request
from ...engine.step import IfDown
from ..joining.parent import Parent
from .layout import Layout
from .tunnels import Tunnels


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
    site, offer = config.join and config.join.site, parent.links
    if site and not (offer and site in offer["networks"] and site != offer["plan"]["founding_site"]):
        remedy = f"Give its addresses as wireguard.joinedNetworks.{site} there, and run `pulumi up`"
        refuse([Problem("join.site", f"{parent.stack} has no link to a network named {site}. {remedy}")])
    known = (node for node in nodes if is_address(node.address))
    refuse(problem for node in known if offer for problem in _outside(config, offer, node, str(node.address)))


class JoinedLinks(ComponentResource):
    """`site` is the stack's own. `offer` is from the `join` output."""

    def __init__(self, request: Request, own: Site, offer: Mapping[str, Any]) -> None:
        super().__init__("keelyard:links:Joined", request.name, None, request.opts)
        self._config, self._offer, site = request.config, offer, _site(request.config, offer)
        written: dict[str, Any] = {field.name: offer["plan"][field.name] for field in fields(Layout)}
        written |= {number: int(written[number]) for number in ("edits", "mtu", "rotation")}  # Pulumi gives floats
        machines = [replace(machine, site=site, address=self._checked(machine)) for machine in own.machines]
        spokes = [] if site and site == offer["cloud"] else machines
        hubs = [Hub(Login.read(hub["login"]), hub["id"], (), IfDown.FAIL) for hub in offer["hubs"] if spokes]
        request.parts.add(Tunnels(request, Layout(**written), own.endpoint, self, hubs, spokes))
        self.site = replace(own, machines=machines, linked={machine.name for machine in spokes if site})
        self.register_outputs({"site": site})

    def _checked(self, machine: Machine) -> Output[str]:
        """For an address that DHCP or a name gives."""
        problems = partial(_outside, self._config, self._offer, machine.node)

        def check(address: str) -> str:
            for problem in problems(address):
                stop_run(f"{problem.path}: {problem.message}")
            return address

        return machine.address.apply(check)
