"""Gives each host with a public address a packet filter, and a tunnel of its own to each other such host of its site.

    admit-peers   on each public host: adds peers, and takes none away
    peers         once all of those are done. A new node on a private network waits for this
    tunnels       on each public host: waits until its tunnels answer. A new one joins only after this
    drop-peers    on each public host: shuts out the nodes that have left, once they are drained

A public host learns of the nodes of other stacks from them: see other_stacks.py.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from pulumi import ComponentResource, Output, Resource, ResourceOptions, Stash, log

from ..config import Problem, StackConfig
from ..config.checks.cluster import is_address
from ..config.checks.lan import PRIVATE_RANGES, TUNNEL_PORT, has_public_address, may_be_public
from ..config.errors import refuse
from ..failure import Failure
from ..kubeadm.parent import Parent
from ..machine import Machine, Site
from ..membership.picture import Unknown
from ..site_kind import Request
from ..ssh import hooks, script
from ..ssh.client import Say
from ..ssh.step import Data, Hold, Step, run_on
from ..state.private import value_of, wait_for
from . import handshakes
from .members import Members
from .other_stacks import OtherStacks
from .peers import Network, Peer, entries, is_public, ports_of
from .second_address import close_second_addresses
from .tunnels import SHARED_SCRIPTS, segment_size

_LIST = "links/scripts/list-peers.sh"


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


def protect_public_hosts(
    request: Request, site: Site, parent: Parent | None
) -> tuple[Site, Callable[[Resource], list[Resource]]]:
    """Returns the site with each machine ready once its filter is on, and the function that drops old peers."""
    config, offer = request.config, _offer(request, parent)
    machines = [machine for machine in site.machines if machine.node.site != config.cloud_site]
    public = [machine for machine in machines if _is_public(config, machine, machines)]
    if parent and not parent.peers and public:
        remedy = "Run `pulumi up` there with this release first"
        refuse([Problem("join.stack", f"{parent.stack} has no keys for hosts with public addresses. {remedy}")])
    if config.allow_join:
        site = replace(site, peers=offer.written(has_public_hosts=bool(public)))

    members, ready = Members(request, parent, offer.network.founding_site), dict[str, Resource]()
    hosts = None
    if public:
        beside = [machine for machine in machines if any(host.site == machine.site for host in public)]
        hosts = PublicHosts(request, members, offer, beside, public)
        ready |= hosts.ready
    for machine in machines:
        if machine.node.host and not any(machine is host for host in public):
            after = ready.get(machine.name, machine.ready)
            ready[machine.name] = close_second_addresses(request, machine, offer.network, after)
    if machines and (config.allow_join or (parent and parent.peers)):
        own = _peers_of(request, machines, offer.network)
        tunnels = [(machine, ready[machine.name]) for machine in public]
        site = replace(site, announce=OtherStacks(request, members, own, offer.seed, tunnels).announce)
    site = replace(site, machines=[replace(one, ready=ready.get(one.name, one.ready)) for one in site.machines])
    return site, hosts.drop_peers if hosts else lambda removed: []


class PublicHosts(ComponentResource):
    """Declares the steps. `ready` has each machine's last one.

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
        self._request, self._offer, self._machines, self._public = request, offer, machines, public
        self._members, self._own = members, _peers_of(request, machines, offer.network)
        self._is_shared = request.config.allow_join or bool(request.config.join)
        self._announce()

        admitted = [self._admit(machine) for machine in public]
        options = ResourceOptions(parent=self, depends_on=[*admitted, *(machine.ready for machine in machines)])
        everywhere = Stash(f"{request.config.name}-peers", input="admitted", opts=options)
        self.ready: dict[str, Resource] = {machine.name: everywhere for machine in machines}
        for machine in public:
            if self._has_public_peers(machine):
                self.ready[machine.name] = self._await_tunnels(machine, everywhere)
        self.register_outputs({"hosts": [machine.name for machine in public]})

    def drop_peers(self, removed: Resource) -> list[Resource]:
        return [self._drop(machine, removed) for machine in self._public]

    def _is_new(self, machine: Machine) -> bool:
        """Tells whether it has yet to get its filter."""
        return not self._request.state.mark(f"{machine.name}-admit-peers")

    def _has_public_peers(self, machine: Machine) -> bool:
        """Those of another stack may come at any time."""
        return self._is_shared or any(other is not machine and other.site == machine.site for other in self._public)

    def _announce(self) -> None:
        if new := [machine for machine in self._public if self._is_new(machine)]:
            sentence = f"Public hosts: on {', '.join(machine.name for machine in new)}, Kubernetes' own ports close "
            sentence += "to all but the cluster's nodes and pods. The API, ingress, NodePorts and SSH stay open."
            if any(self._has_public_peers(machine) for machine in new):
                sentence += f" WireGuard links public hosts, and needs UDP port {TUNNEL_PORT} open between them."
            log.info(sentence)

    def _entries(self, name: str, others: Sequence[Peer] = ()) -> Output[list[str]]:
        """Lists the peers of one of this stack's hosts. The stack file counts for more than `others`."""

        def render(known: list[Any]) -> list[str]:
            own, seed = known
            host = next(peer for peer in own if peer.name == name)
            return entries(host, [*others, *own], seed)

        return Output.all(self._own, self._offer.seed).apply(render)

    def _hold(self, machine: Machine) -> Hold:
        return self._request.behind.hold(machine.name, machine.id, in_any_role=True)

    def _keeper(self, machine: Machine) -> Output[script.Program]:
        network = self._offer.network
        ssh_ports = {one.login.port for one in self._machines}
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
        file = "links/scripts/keep-peers.sh"
        return machine.address.apply(lambda address: script.Program(file, {**data, "ADDRESS": address}))

    def _admit(self, machine: Machine) -> Resource:
        def private_key(known: list[Any]) -> str:
            own, seed = known
            host: Peer = next(peer for peer in own if peer.name == machine.name)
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
        files = [*SHARED_SCRIPTS, _LIST, "links/scripts/filter.sh"]
        step = Step("admit-peers", files, data, [machine.id, self._request.departures], seconds=900)
        return run_on(machine.login, step, parent=self, after=[machine.ready], hold=self._hold(machine), decide=decide)

    def _refuse_to_guess(self, machine: Machine, reason: str) -> None:
        """A first filter on a member must not cut off members that the file doesn't name."""
        request = self._request
        is_leaving = set(request.known) - {node.name for node in request.nodes}
        may_have_others = self._is_shared or is_leaving
        if self._is_new(machine) and may_have_others and not request.config.restore:
            found = f"{machine.name} got no packet filter yet, as the cluster could not be asked which nodes it has"
            raise Failure(f"{found}: {reason}\nRun pulumi up again once the API answers.")

    def _await_tunnels(self, machine: Machine, after: Resource) -> Resource:
        """Its mark has the peers' keys, so it runs again for each new one."""
        marked = handshakes.step(machine).given(ENTRIES=self._entries(machine.name), TRIGGER=machine.id)
        name = f"{machine.name}-tunnels"
        mark = self._hold(machine)(name, marked.fingerprint())

        async def work(say: Say) -> None:
            if await value_of(mark):  # or else it is put off before it has ever run
                await handshakes.await_tunnels(machine, await self._awaited_by(machine), say)

        return hooks.task(name, mark, work, self, [after])

    async def _awaited_by(self, machine: Machine) -> dict[str, str]:
        """Returns the names of its public peers by their addresses, but for those that are down."""
        awaited = {}
        for other in self._public:
            if other is machine or other.site != machine.site:
                continue
            if not await self._members.is_silent(other.login):
                awaited[await value_of(other.address)] = other.name
        return awaited

    def _drop(self, machine: Machine, removed: Resource) -> Resource:
        data = {"NODE": machine.name, "ENTRIES": self._entries(machine.name), "PRUNED": self._request.config.name}
        files = [_LIST, "links/scripts/apply-peers.sh"]
        step = Step("drop-peers", files, data, [machine.id, self._request.departures])
        after = [self.ready[machine.name], removed]
        return run_on(machine.login, step, parent=self, after=after, hold=self._hold(machine))
