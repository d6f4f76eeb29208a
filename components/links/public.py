"""Gives each host with a public address a packet filter, and a tunnel of its own to each other such host of its site.

    admit-peers   on each public host: adds peers, and takes none away
    peers         once all of those are done. A new node on a private network waits for this
    tunnels       on each public host: waits until its tunnels answer. A new one joins only after this
    drop-peers    on each public host: shuts out the nodes that have left, once they are drained

A joined stack also adds its nodes to the parent's public hosts. `leave-peers` takes them off when the stack goes.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from pulumi import ComponentResource, Output, Resource, ResourceOptions, Stash, log

from ..config import Problem
from ..config.checks.cluster import is_address
from ..config.checks.lan import TUNNEL_PORT, has_public_address
from ..config.errors import refuse
from ..digest import digest
from ..failure import Failure
from ..kubeadm.parent import Parent
from ..machine import Machine, Site
from ..membership.picture import Unknown
from ..site_kind import Request
from ..ssh import hooks, script
from ..ssh.client import Say
from ..ssh.login import Login
from ..ssh.relay import relayed
from ..ssh.step import Data, Hold, Step, run_on
from ..state.private import value_of, wait_for
from .members import Members
from .peers import Network, Peer, entries, is_public, ports_of
from .tunnels import SHARED_SCRIPTS, segment_size

_LIST = "links/scripts/list-peers.sh"
_APPLY = "links/scripts/apply-peers.sh"


def _is_public(machine: Machine, machines: Sequence[Machine]) -> bool:
    node = machine.node
    if is_address(node.address):
        return has_public_address(node)
    if not node.host:  # a lease comes only once the VM runs, and is of the same network as the other VMs' addresses
        return any(has_public_address(m.node) for m in machines if m.node.site == node.site and not m.node.host)
    address = wait_for(machine.address)  # from its first login, which a preview doesn't make
    if address is None:
        log.info(f"{node.path} is given by name. If its address is public, it gets a packet filter and WireGuard.")
    return address is not None and is_public(address)


def _peers_of(request: Request, machines: Sequence[Machine], network: Network) -> Output[list[Peer]]:
    def gather(known: list[Any]) -> list[Peer]:
        return [
            Peer(machine.name, address, request.config.name, machine.site or network.founding_site, label)
            for machine, (address, label) in zip(machines, known, strict=True)
        ]

    return Output.from_input([[machine.address, machine.label] for machine in machines]).apply(gather)


def _departures(request: Request) -> int:
    """Counts the nodes that have ever left the file. One that a failed run admitted must still be shut out."""
    planned = request.state.mark(f"{request.name}-planned") or {}
    leaving = planned.get("settings", {}).keys() - {node.name for node in request.nodes}
    return int(sum(planned.get("departures", {}).values())) + len(leaving)


@dataclass(frozen=True)
class Offer:
    """What the `join` output says of the parent's nodes. A stack that owns its cluster has one with no nodes."""

    seed: Output[str]  # of all the tunnels' keys. No machine gets it
    network: Network
    nodes: Sequence[Peer] = ()
    logins: Sequence[Login] = ()  # to the public hosts among them

    @classmethod
    def read(cls, written: dict[str, Any]) -> "Offer":
        settings = {field.name: written["network"][field.name] for field in fields(Network)}
        network = Network(**{**settings, "mtu": int(settings["mtu"])})  # Pulumi gives floats
        nodes = [Peer(**{field.name: node[field.name] for field in fields(Peer)}) for node in written["nodes"]]
        return cls(Output.secret(written["seed"]), network, nodes, [Login.read(one) for one in written["logins"]])

    def written(self, request: Request, machines: Sequence[Machine], public: Sequence[Machine]) -> dict[str, Any]:
        joinable = (self.network.founding_site, *request.config.wireguard.joined_networks)
        nodes = _peers_of(request, machines, self.network)
        return {
            "seed": self.seed,
            "network": asdict(self.network),
            "nodes": nodes.apply(lambda peers: [asdict(peer) for peer in peers]),
            "logins": [machine.login.written() for machine in public if machine.node.site in joinable],
        }


def protect_public_hosts(
    request: Request, site: Site, parent: Parent | None
) -> tuple[Site, Callable[[Resource], list[Resource]]]:
    """Returns the site with each machine ready once its peers admit it, and the function that drops old peers.

    It declares nothing unless this stack or its parent has a public host.
    """
    config = request.config
    machines = [machine for machine in site.machines if machine.node.site != config.cloud_site]
    public = [machine for machine in machines if _is_public(machine, machines)]
    if parent and parent.peers:
        offer = Offer.read(parent.peers)
    elif parent:
        remedy = "Run `pulumi up` there with this release first"
        if public:
            refuse([Problem("join.stack", f"{parent.stack} has no keys for hosts with public addresses. {remedy}")])
        return site, lambda removed: []
    else:
        owner = Output.from_input(f"public hosts {config.wireguard.rotation}")
        offer = Offer(request.keys.tunnel_key(owner).private, Network.of(config))
        if config.allow_join:
            site = replace(site, peers=offer.written(request, machines, public))

    sites = {machine.site or offer.network.founding_site for machine in machines}
    neighbours = {node.name for node in offer.nodes if node.site in sites}
    offer = replace(offer, logins=[login for login in offer.logins if login.alias in neighbours])
    if not public and not offer.logins:
        return site, lambda removed: []
    if not offer.logins:
        machines = [machine for machine in machines if any(host.site == machine.site for host in public)]
    hosts = PublicHosts(request, parent, offer, machines, public)
    ready = [replace(machine, ready=hosts.ready.get(machine.name, machine.ready)) for machine in site.machines]
    endpoint = replace(site.endpoint, lasts=[*site.endpoint.lasts, *hosts.lasts])
    return replace(site, machines=ready, endpoint=endpoint), hosts.drop_peers


class PublicHosts(ComponentResource):
    """Declares the steps. `ready` has each machine's last one, and `lasts` those that must outlive the drain.

    :param machines: This stack's machines at the sites that have public hosts.
    :param public: Those of them that have a public address.
    """

    def __init__(
        self,
        request: Request,
        parent: Parent | None,
        offer: Offer,
        machines: Sequence[Machine],
        public: Sequence[Machine],
    ) -> None:
        super().__init__("keelyard:links:PublicHosts", request.name, None, request.opts)
        self._request, self._offer, self._machines, self._public = request, offer, machines, public
        self._members = Members(request, parent, offer.network.founding_site)
        self._own = _peers_of(request, machines, offer.network)
        self._siblings = self._siblings_mark(parent) if parent and public else Output.from_input("none")
        self._announce()

        self.lasts = [self._leave(login) for login in offer.logins]
        admitted = [self._admit(machine) for machine in public]
        for login, leave in zip(offer.logins, self.lasts, strict=True):
            admitted.append(self._on_parents_host(login, "admit-peers", leave, pruned=""))
        options = ResourceOptions(parent=self, depends_on=[*admitted, *(machine.ready for machine in machines)])
        everywhere = Stash(f"{request.config.name}-peers", input=self._siblings, opts=options)
        self.ready: dict[str, Resource] = {machine.name: everywhere for machine in machines}
        for machine in public:
            if self._has_public_peers(machine):
                self.ready[machine.name] = self._await_tunnels(machine, everywhere)
        self.register_outputs({"hosts": [machine.name for machine in public]})

    def drop_peers(self, removed: Resource) -> list[Resource]:
        name = self._request.config.name
        steps = [self._drop(machine, removed) for machine in self._public]
        return steps + [self._on_parents_host(one, "drop-peers", removed, pruned=name) for one in self._offer.logins]

    def _is_new(self, machine: Machine) -> bool:
        """Tells whether it has yet to get its filter."""
        return not self._request.state.mark(f"{machine.name}-admit-peers")

    def _has_public_peers(self, machine: Machine) -> bool:
        """Those of another stack may come at any time."""
        config = self._request.config
        is_shared = config.allow_join or bool(config.join)
        return is_shared or any(other is not machine and other.site == machine.site for other in self._public)

    def _announce(self) -> None:
        if new := [machine for machine in self._public if self._is_new(machine)]:
            sentence = f"Public hosts: on {', '.join(machine.name for machine in new)}, Kubernetes' own ports close "
            sentence += "to all but the cluster's nodes and pods. The API, ingress, NodePorts and SSH stay open."
            if any(self._has_public_peers(machine) for machine in new):
                sentence += f" WireGuard links public hosts, and needs UDP port {TUNNEL_PORT} open between them."
            log.info(sentence)

    def _siblings_mark(self, parent: Parent) -> Output[str]:
        """Changes with the nodes of the parent's other joined stacks, which can't log in to this one's hosts."""
        config = self._request.config

        async def look() -> str:
            nodes = await self._members.at("start")
            if isinstance(nodes, Unknown):
                return self._request.state.mark(f"{config.name}-peers") or digest([])
            return digest([asdict(node) for node in nodes if node.stack not in (config.name, parent.name)])

        return Output.from_input(look())

    def _entries(self, name: str, others: Sequence[Peer] = ()) -> Output[list[str]]:
        """Lists the peers of one of this stack's hosts. The stack files count for more than `others`."""

        def render(known: list[Any]) -> list[str]:
            own, seed = known
            host = next(peer for peer in own if peer.name == name)
            return entries(host, [*others, *self._offer.nodes, *own], seed)

        return Output.all(self._own, self._offer.seed).apply(render)

    def _hold(self, machine: Machine) -> Hold:
        return self._request.behind.hold(machine.name, machine.id, in_any_role=True)

    def _keeper(self, machine: Machine) -> Output[script.Program]:
        network = self._offer.network
        ssh_ports = {login.port for login in (*(one.login for one in self._machines), *self._offer.logins)}
        ports = ports_of(self._request.config, machine.node, network, ssh_ports)
        data: dict[str, script.Value] = {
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
            members = await self._members.at("start")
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
        step = Step("admit-peers", files, data, [machine.id, self._siblings, _departures(self._request)], seconds=900)
        return run_on(machine.login, step, parent=self, after=[machine.ready], hold=self._hold(machine), decide=decide)

    def _refuse_to_guess(self, machine: Machine, reason: str) -> None:
        """A first filter on a member must not cut off members that the file doesn't name."""
        request = self._request
        is_leaving = set(request.known) - {node.name for node in request.nodes}
        may_have_others = request.config.allow_join or is_leaving
        if self._is_new(machine) and may_have_others and not request.config.restore:
            found = f"{machine.name} got no packet filter yet, as the cluster could not be asked which nodes it has"
            raise Failure(f"{found}: {reason}\nRun pulumi up again once the API answers.")

    def _await_tunnels(self, machine: Machine, after: Resource) -> Resource:
        """Its mark has the peers' keys, so it runs again for each new one."""
        step = Step("tunnels", ["links/scripts/await-tunnels.sh"], {"NODE": machine.name})
        marked = step.given(ENTRIES=self._entries(machine.name), TRIGGER=machine.id)
        name = f"{machine.name}-tunnels"
        mark = self._hold(machine)(name, marked.fingerprint())

        async def work(say: Say) -> None:
            if not await value_of(mark):  # put off before it has ever run
                return
            awaited = await self._awaited_by(machine)
            silent = (await step.given(AWAITED=list(awaited)).run(machine.login, say)).split()
            if silent:
                names = ", ".join(f"{awaited[address]} ({address})" for address in silent)
                raise Failure(
                    f"{machine.name}: WireGuard got no answer from {names} in 40 s, so no traffic was moved into that "
                    f"tunnel. Let UDP port {TUNNEL_PORT} pass between these hosts, in the provider's firewall and in "
                    "their own. Then run pulumi up again."
                )

        return hooks.task(name, mark, work, self, [after])

    async def _awaited_by(self, machine: Machine) -> dict[str, str]:
        """Returns the names of its public peers by their addresses, but for those that are down."""
        awaited = {}
        for other in self._public:
            if other is machine or other.site != machine.site:
                continue
            if not await self._members.is_silent(other.login):
                awaited[await value_of(other.address)] = other.name
        for login in self._offer.logins:
            if not await self._members.is_silent(login):
                awaited[self._parents_node(login).address] = login.alias
        return awaited

    def _drop(self, machine: Machine, removed: Resource) -> Resource:
        """A joined stack takes its own nodes off the parent's hosts, and it may be about to join some."""
        config = self._request.config

        async def decide(say: Say) -> Data:
            if not config.join or isinstance(members := await self._members.at("end"), Unknown):
                return {}
            others = [node for node in members if node.stack != config.name]
            return {"ENTRIES": self._entries(machine.name, others), "PRUNED": ".*"}

        data = {"NODE": machine.name, "ENTRIES": self._entries(machine.name), "PRUNED": config.name}
        step = Step("drop-peers", [_LIST, _APPLY], data, [machine.id, self._siblings, _departures(self._request)])
        after = [self.ready[machine.name], removed]
        return run_on(machine.login, step, parent=self, after=after, hold=self._hold(machine), decide=decide)

    def _parents_node(self, login: Login) -> Peer:
        return next(node for node in self._offer.nodes if node.name == login.alias)

    def _on_parents_host(self, login: Login, name: str, after: Resource, *, pruned: str) -> Resource:
        """Lists this stack's nodes there. A host that doesn't answer is put off until a run reaches it."""
        host = self._parents_node(login)

        def hold(step: str, mark: Output[str]) -> Output[str]:
            async def choose(wanted: str) -> str:
                old: str = self._request.state.mark(step) or ""
                if wanted == old or not await self._members.is_silent(login):
                    return wanted
                log.warn(f"{login.alias} doesn't answer SSH. It learns of this stack's nodes when a run reaches it.")
                return old

            return mark.apply(choose)

        listed = Output.all(self._own, self._offer.seed).apply(lambda known: entries(host, *known))
        data = {"NODE": login.alias, "ENTRIES": listed, "PRUNED": pruned}
        step = Step(name, [_LIST, _APPLY], data, [host.machine, _departures(self._request)])
        return run_on(login, step, parent=self, after=[after], hold=hold)

    def _leave(self, login: Login) -> Resource:
        name = self._request.config.name
        step = Step("leave-peers", [_LIST, _APPLY], {"NODE": login.alias, "ENTRIES": [], "PRUNED": name})
        advice = f"If it still exists, delete the files in its /var/lib/keelyard/peers that name {name}, and reboot it."
        return relayed([login], step, subject=login.alias, parent=self, patience=20, advice=advice, on_delete=True)
