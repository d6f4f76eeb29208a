"""Gives each host with a public address a packet filter, and a tunnel of its own to each other such host of its site.

A public host learns of the nodes of other stacks from them: see other_stacks.py.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, NamedTuple

from pulumi import ComponentResource, Input, Output, log

from ...config import Problem, StackConfig
from ...config.addresses import PRIVATE_RANGES, TUNNEL_PORT, is_address
from ...config.errors import refuse
from ...config.nodes import has_public_address, may_be_public
from ...engine.machine import Machine, Site
from ...engine.private import value_of, wait_for
from ...engine.script import Data, Script
from ...engine.site import Request
from ...engine.step import Call, IfDown, Note, Step, run_scripts
from ...failure import Failure
from ...live.membership.picture import Unknown
from ...ssh import script
from ...ssh.client import Say
from ..joining.parent import Parent
from . import handshakes
from .members import Members
from .other_stacks import OtherStacks
from .peers import Network, Peer, entries, is_public, ports_of
from .tunnels import SHARED_SCRIPTS, own, segment_size


def _is_public(config: StackConfig, machine: Machine, machines: Sequence[Machine]) -> bool:
    node = machine.node
    if is_address(node.address):
        return has_public_address(node)
    if not node.host:  # a lease comes only once the VM runs, so it is waited for only where it may be public
        virtual = config.api_endpoint.virtual_ip
        beside = any(may_be_public(other.node) for other in machines if other.node.site == node.site)
        if not beside and not (virtual and is_public(str(virtual))):
            return False
    address = wait_for(machine.address)  # from its first login, which a preview doesn't make
    if address is None and node.host:
        log.info(f"{node.path} is given by name. If its address is public, it gets a packet filter and WireGuard.")
    return address is not None and is_public(address)


def _peers_of(request: Request, machines: Sequence[Machine], network: Network) -> Output[list[Peer]]:
    def gather(known: list[Any]) -> list[Peer]:
        return [
            Peer(machine.name, address, request.config.name, machine.site or network.founding_site, label)
            for machine, (address, label) in zip(machines, known, strict=True)
        ]

    return Output.from_input([[machine.address, machine.label] for machine in machines]).apply(gather)


@dataclass(frozen=True)
class Offer:
    """What all stacks of a cluster share. The `join` output has it."""

    seed: Output[str]  # of all the tunnels' keys. No machine gets it
    network: Network

    @classmethod
    def read(cls, written: dict[str, Any]) -> "Offer":
        settings = {field.name: written["network"][field.name] for field in fields(Network)}
        network = Network(**{**settings, "mtu": int(settings["mtu"])})  # Pulumi gives floats
        return cls(Output.secret(written["seed"]), network)

    def written(self, *, has_public_hosts: bool) -> dict[str, Any]:
        return {"seed": self.seed, "network": asdict(self.network), "hasPublicHosts": has_public_hosts}


def _offer(request: Request, parent: Parent | None) -> Offer:
    """A parent of an earlier release offers nothing. Its joined stacks then have no public host, and use no key."""
    config = request.config
    if parent and parent.peers:
        return Offer.read(parent.peers)
    owner = Output.from_input(f"public hosts {config.wireguard.rotation}")
    return Offer(request.keys.tunnel_key(owner).private, Network.of(config))


class PrivateHosts(NamedTuple):
    """The existing hosts that the cluster knows by a private address."""

    machines: Sequence[Machine]
    network: Network


def find_public_hosts(request: Request, site: Site, parent: Parent | None) -> Site:
    """Leaves the parts that steps.py needs, and returns the site with what a joined stack must know of them."""
    config, offer = request.config, _offer(request, parent)
    machines = [machine for machine in site.machines if machine.node.site != config.cloud_site]
    public = [machine for machine in machines if _is_public(config, machine, machines)]
    if parent and not parent.peers and public:
        remedy = "Run `pulumi up` there with this release first"
        refuse([Problem("join.stack", f"{parent.stack} has no keys for hosts with public addresses. {remedy}")])
    if config.allow_join:
        site = replace(site, peers=offer.written(has_public_hosts=bool(public)))

    members = Members(request, parent, offer.network.founding_site)
    if public:
        beside = [machine for machine in machines if any(host.site == machine.site for host in public)]
        request.parts.add(PublicHosts(request, members, offer, beside, public))
    private = [machine for machine in machines if machine.node.host and not any(machine is host for host in public)]
    request.parts.add(PrivateHosts(private, offer.network))
    if machines and (config.allow_join or (parent and parent.peers)):
        peers = _peers_of(request, machines, offer.network)
        request.parts.add(OtherStacks(request, members, peers, offer.seed, public))
    return site


class PublicHosts(ComponentResource):
    """Makes the steps on the public hosts.

    :param machines: This stack's machines at the sites that have public hosts.
    :param public: Those of them that have a public address.
    """

    def __init__(
        self,
        request: Request,
        members: Members,
        offer: Offer,
        machines: Sequence[Machine],
        public: Sequence[Machine],
    ) -> None:
        super().__init__("keelyard:links:PublicHosts", request.name, None, request.opts)
        self._request, self._offer, self.machines, self.public = request, offer, machines, public
        self._members, self._own = members, _peers_of(request, machines, offer.network)
        self._is_shared = request.config.allow_join or bool(request.config.join)
        self._announce()

        self.register_outputs({"hosts": [machine.name for machine in public]})

    def all_admitted(self) -> Step:
        """Stands for every `admit-peers`, so that a step that waits for them lists only one."""
        return Step("peers", Note("admitted"), parent=self)

    def _is_new(self, machine: Machine) -> bool:
        """Tells whether it has yet to get its filter."""
        return not self._request.saved.mark(f"{machine.name}-admit-peers")

    def _has_public_peers(self, machine: Machine) -> bool:
        """Those of another stack may come at any time."""
        return self._is_shared or any(other is not machine and other.site == machine.site for other in self.public)

    def _announce(self) -> None:
        if new := [machine for machine in self.public if self._is_new(machine)]:
            sentence = f"Public hosts: on {', '.join(machine.name for machine in new)}, Kubernetes' own ports close "
            sentence += "to all but the cluster's nodes and pods. The API, ingress, NodePorts and SSH stay open."
            if any(self._has_public_peers(machine) for machine in new):
                sentence += f" WireGuard links public hosts, and needs UDP port {TUNNEL_PORT} open between them."
            log.info(sentence)

    def _entries(self, name: str, others: Sequence[Peer] = ()) -> Output[list[str]]:
        """Lists the peers of one of this stack's hosts. The stack file counts for more than `others`."""

        def render(known: list[Any]) -> list[str]:
            peers, seed = known
            host = next(peer for peer in peers if peer.name == name)
            return entries(host, [*others, *peers], seed)

        return Output.all(self._own, self._offer.seed).apply(render)

    def _keeper(self, machine: Machine) -> Output[script.Program]:
        network = self._offer.network
        ssh_ports = {one.login.port for one in self.machines}
        ports = ports_of(self._request.config, machine.node, network, ssh_ports)
        data: dict[str, script.Value] = {
            "NODE": machine.name,
            "HAS_OTHER_STACKS": self._is_shared,
            "PRIVATE_RANGES": ", ".join(map(str, PRIVATE_RANGES)),
            "POD_CIDR": network.pod_cidr,
            "HAS_FLANNEL": network.has_flannel,
            "MTU": network.mtu,
            "SEGMENT": segment_size(network.mtu),
            "CLOSED_TCP": ", ".join(map(str, ports.closed_tcp)),
            "CLOSED_UDP": ", ".join(map(str, ports.closed_udp)),
            "ENCRYPTED": ", ".join(map(str, ports.encrypted)),
        }
        file = "features/links/scripts/keep-peers.sh"
        return machine.address.apply(lambda address: script.Program(file, {**data, "ADDRESS": address}))

    def admit_peers(self, machine: Machine) -> Step:
        """Installs the filter and adds peers. It takes none away."""

        def private_key(known: list[Any]) -> str:
            peers, seed = known
            host: Peer = next(peer for peer in peers if peer.name == machine.name)
            return host.private_key(seed)

        async def decide(say: Say) -> Data:
            members = await self._members.listed()
            if isinstance(members, Unknown):
                self._refuse_to_guess(machine, members.reason)
                return {}
            return {"ENTRIES": self._entries(machine.name, members)}

        data = {
            "NODE": machine.name,
            "PREPARED": machine.node.pool.prepared,
            "ENTRIES": self._entries(machine.name),
            "PRUNED": "",
            "PORT": TUNNEL_PORT,
            "MAY_HAVE_TUNNELS": self._has_public_peers(machine),
            "PRIVATE_KEY": Output.all(self._own, self._offer.seed).apply(private_key),
            "KEEPER": self._keeper(machine),
        }
        files, triggers = [*SHARED_SCRIPTS, *own("list-peers", "filter")], self._triggers(machine)
        admit = Script("admit-peers", files, data, triggers, seconds=900)
        return Step("admit-peers", run_scripts(machine.login, admit, decide=decide), IfDown.SKIP, parent=self)

    def _triggers(self, machine: Machine) -> list[Input[str | int]]:
        return [machine.id, self._request.edit.departures]

    def _refuse_to_guess(self, machine: Machine, reason: str) -> None:
        """A first filter on a member must not cut off members that the file doesn't name."""
        request = self._request
        is_leaving = bool(request.edit.leaving)
        may_have_others = self._is_shared or is_leaving
        if self._is_new(machine) and may_have_others and not request.config.restore:
            found = f"{machine.name} got no packet filter yet, as the cluster could not be asked which nodes it has"
            raise Failure(f"{found}: {reason}\nRun pulumi up again once the API answers.")

    def await_tunnels(self, machine: Machine) -> Step | None:
        """Its inputs have the peers' keys, so it runs again for each new one."""
        if not self._has_public_peers(machine):
            return None
        inputs = handshakes.awaiting(machine).given(ENTRIES=self._entries(machine.name), TRIGGER=machine.id)

        async def work(say: Say) -> None:
            await handshakes.await_tunnels(machine, await self._awaited_by(machine), say)

        return Step("tunnels", Call(work, inputs.fingerprint()), IfDown.SKIP, parent=self)

    async def _awaited_by(self, machine: Machine) -> dict[str, str]:
        """Returns the names of its public peers by their addresses, but for those that are down."""
        awaited = {}
        for other in self.public:
            if other is machine or other.site != machine.site:
                continue
            if not await self._members.is_silent(other.login):
                awaited[await value_of(other.address)] = other.name
        return awaited

    def drop_peers(self, machine: Machine) -> Step:
        data = {"NODE": machine.name, "ENTRIES": self._entries(machine.name), "PRUNED": self._request.config.name}
        drop = Script("drop-peers", own("list-peers", "apply-peers"), data, self._triggers(machine))
        return Step("drop-peers", run_scripts(machine.login, drop), IfDown.SKIP, parent=self)
