"""The links of a stack that joins a cluster with several sites. It adds its own peers to the parent's hub."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from ipaddress import IPv4Address, IPv4Network
from typing import Any

from pulumi import ComponentResource, Output, Resource

from ..config import Node, Problem, StackConfig
from ..config.checks.cluster import is_address
from ..config.errors import refuse
from ..kubeadm.parent import Parent
from ..machine import Hub, Machine, Site
from ..site_kind import Request
from ..ssh.hooks import stop_run
from ..ssh.login import Login
from ..ssh.relay import relayed
from ..ssh.step import Step, at_once
from .plan import Plan
from .tunnels import Tunnels


def _site(config: StackConfig, offer: Mapping[str, Any]) -> str:
    """Empty while the cluster has only one."""
    site: str = (config.join and config.join.site) or offer["plan"]["founding_site"]
    return site * bool(offer["plan"]["hub_site"])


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
    """`site` is the stack's own, with each machine ready once it has its link. `offer` is from the `join` output."""

    def __init__(self, request: Request, own: Site, offer: Mapping[str, Any]) -> None:
        super().__init__("keelyard:links:Joined", request.name, None, request.opts)
        self._config, self._offer, site = request.config, offer, _site(request.config, offer)
        written: dict[str, Any] = {field.name: offer["plan"][field.name] for field in fields(Plan)}
        written |= {number: int(written[number]) for number in ("edits", "mtu", "rotation")}  # Pulumi gives floats
        plan = Plan(**written)
        machines = [replace(machine, site=site, address=self._checked(machine)) for machine in own.machines]
        self._spokes = [] if site and site == offer["cloud"] else machines
        self._tunnels = Tunnels(request, plan, own.endpoint, self._spokes, self)
        self._hubs = [self._hub(Login.read(hub["login"]), hub["id"]) for hub in offer["hubs"] if self._spokes]
        for hub in self._hubs:
            self._tunnels.on_hub(hub, prune=False)
        ready = {machine.name: self._tunnels.on_node(machine, prune=False) for machine in self._spokes}
        self.site = replace(
            own,
            machines=[replace(machine, ready=ready.get(machine.name, machine.ready)) for machine in machines],
            endpoint=replace(own.endpoint, lasts=[hub.ready for hub in self._hubs]),
            linked={machine.name for machine in self._spokes if site},
        )
        self.register_outputs({"site": site})

    def _checked(self, machine: Machine) -> Output[str]:
        """For an address that DHCP or a name gives."""
        problems = partial(_outside, self._config, self._offer, machine.node)

        def check(address: str) -> str:
            for problem in problems(address):
                stop_run(f"{problem.path}: {problem.message}")
            return address

        return machine.address.apply(check)

    def _hub(self, login: Login, machine_id: str) -> Hub:
        """It is ready once the step exists that will shut all of this stack's nodes out, when the stack goes."""
        data = {"STACK": self._config.name, "HUB_SITE": "", "ENTRIES": [], "PRUNE": True}
        step = Step("unlink", ["links/scripts/peers.sh"], data)
        advice = f"If it still exists, delete /var/lib/keelyard/links/{self._config.name} on it, and reboot it."
        unlink = relayed([login], step, subject=login.alias, parent=self, patience=20, advice=advice, on_delete=True)
        return Hub(login, Output.from_input(machine_id), unlink, at_once)

    def shut_out(self, removed: Resource) -> list[Resource]:
        on_nodes = [self._tunnels.on_node(machine, removed, prune=True) for machine in self._spokes]
        return [*(self._tunnels.on_hub(hub, removed, prune=True) for hub in self._hubs), *on_nodes]
