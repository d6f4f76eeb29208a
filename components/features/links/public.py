"""Gives each host with a public address a packet filter, and a tunnel of its own to each other such host of its site.

A public host learns of the nodes of other stacks from them: see other_stacks.py.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any

from pulumi import ComponentResource, Output, Resource, log

from ...config import Problem, StackConfig
from ...config.addresses import PRIVATE_RANGES, TUNNEL_PORT, is_address
from ...config.errors import refuse
from ...config.nodes import has_public_address, may_be_public
from ...engine.private import value_of, wait_for
from ...engine.site import Machine, Request, Site
from ...engine.step import Call, Data, IfDown, Note, Script, Step, run_scripts
from ...failure import Failure
from ...kubeadm.run import Run
from ...live.membership.picture import Unknown
from ...ssh import script
from ...ssh.client import Say
from ..joining.parent import Parent
from .members import Members
from .peers import FilterSettings, Peer, entries, is_public, ports_of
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


class Peering:
    """Knows which of the stack's machines are public, and what all stacks of the cluster share to admit each other."""

    def __init__(self, request: Request, site: Site, parent: Parent | None) -> None:
        config = request.config
        self._request = request
        self.is_shared = config.allow_join or parent is not None
        self.tells_other_stacks = config.allow_join or bool(parent and parent.peers)
        if parent and parent.peers:
            self.seed: Output[str] = Output.secret(parent.peers["seed"])  # of all the tunnels' keys. No machine gets it
            written = {field.name: parent.peers["network"][field.name] for field in fields(FilterSettings)}
            self.settings = FilterSettings(**{**written, "mtu": int(written["mtu"])})  # Pulumi gives floats
        else:  # a parent of an earlier release offers nothing. Its joined stacks have no public host, and use no key
            self.seed = request.keys.tunnel_key(Output.from_input("public hosts"), config.wireguard.rotation).private
            self.settings = FilterSettings.of(config)
        self.members = Members(request, parent, self.settings.founding_site)

        self.machines = [machine for machine in site.machines if machine.node.site != config.cloud_site]
        self.public = [machine for machine in self.machines if _is_public(config, machine, self.machines)]
        if parent and not parent.peers and self.public:
            remedy = "Run `pulumi up` there with this release first"
            refuse([Problem("join.stack", f"{parent.stack} has no keys for hosts with public addresses. {remedy}")])
        self.beside_public = [one for one in self.machines if any(host.site == one.site for host in self.public)]
        self._peers = self.as_peers(self.beside_public)
        self.component = self._declare_component() if self.public else None

    def offer(self) -> dict[str, Any]:
        """Returns what the `join` output has for the stacks that join."""
        return {"seed": self.seed, "network": asdict(self.settings), "hasPublicHosts": bool(self.public)}

    def as_peers(self, machines: Sequence[Machine]) -> Output[list[Peer]]:
        def gather(known: list[Any]) -> list[Peer]:
            stack = self._request.config.name
            return [
                Peer(machine.name, address, stack, machine.site or self.settings.founding_site, label)
                for machine, (address, label) in zip(machines, known, strict=True)
            ]

        return Output.from_input([[machine.address, machine.label] for machine in machines]).apply(gather)

    def entries_for(self, machine: Machine, others: Sequence[Peer] = ()) -> Output[list[str]]:
        """Lists the peers of one of this stack's hosts. The stack file counts for more than `others`."""
        known = Output.all(host=self._as_peer(machine), peers=self._peers, seed=self.seed)
        return known.apply(lambda known: entries(known["host"], [*others, *known["peers"]], known["seed"]))

    def private_key(self, machine: Machine) -> Output[str]:
        return Output.all(self._as_peer(machine), self.seed).apply(lambda known: known[0].private_key(known[1]))

    def _as_peer(self, machine: Machine) -> Output[Peer]:
        return self._peers.apply(lambda peers: next(peer for peer in peers if peer.name == machine.name))

    def lacks_filter(self, machine: Machine) -> bool:
        return not self._request.saved.mark(f"{machine.name}-admit-peers")

    def public_peers(self, machine: Machine) -> list[Machine]:
        return [other for other in self.public if other is not machine and other.site == machine.site]

    def may_have_tunnels(self, machine: Machine) -> bool:
        return self.is_shared or bool(self.public_peers(machine))  # a host of another stack may come at any time

    def _declare_component(self) -> Resource:
        component = ComponentResource("keelyard:links:PublicHosts", self._request.name, None, self._request.opts)
        component.register_outputs({"hosts": [machine.name for machine in self.public]})
        if new := [machine for machine in self.public if self.lacks_filter(machine)]:
            sentence = f"Public hosts: on {', '.join(machine.name for machine in new)}, Kubernetes' own ports close "
            sentence += "to all but the cluster's nodes and pods. The API, ingress, NodePorts and SSH stay open."
            if any(map(self.may_have_tunnels, new)):
                sentence += f" WireGuard links public hosts, and needs UDP port {TUNNEL_PORT} open between them."
            self._request.say(sentence)
        return component


def public_hosts(run: Run) -> Sequence[Machine]:
    return run.parts[Peering].public


def beside_public_hosts(run: Run) -> Sequence[Machine]:
    """Returns all of the stack's machines at the sites that have public hosts."""
    return run.parts[Peering].beside_public


def private_hosts(run: Run) -> Sequence[Machine]:
    """Returns the existing hosts that the cluster knows by a private address."""
    public = {machine.name for machine in public_hosts(run)}
    return [machine for machine in run.parts[Peering].machines if machine.node.host and machine.name not in public]


def _keeper(run: Run, machine: Machine) -> Output[script.Program]:
    peering = run.parts[Peering]
    settings = peering.settings
    ports = ports_of(run.config, machine.node, settings, {one.login.port for one in peering.beside_public})
    data: dict[str, script.Value] = {
        "NODE": machine.name,
        "HAS_OTHER_STACKS": peering.is_shared,
        "PRIVATE_RANGES": ", ".join(map(str, PRIVATE_RANGES)),
        "POD_CIDR": settings.pod_cidr,
        "HAS_FLANNEL": settings.has_flannel,
        "MTU": settings.mtu,
        "SEGMENT": segment_size(settings.mtu),
        "CLOSED_TCP": ", ".join(map(str, ports.closed_tcp)),
        "CLOSED_UDP": ", ".join(map(str, ports.closed_udp)),
        "ENCRYPTED": ", ".join(map(str, ports.encrypted)),
    }
    file = "features/links/scripts/keep-peers.sh"
    return machine.address.apply(lambda address: script.Program(file, {**data, "ADDRESS": address}))


def admit_peers(run: Run, machine: Machine) -> Step:
    """Installs the filter and adds peers. It takes none away."""
    peering = run.parts[Peering]

    async def decide(say: Say) -> Data:
        members = await peering.members.listed()
        if not isinstance(members, Unknown):
            return {"ENTRIES": peering.entries_for(machine, members)}
        # A first filter on a member must not cut off members that the file doesn't name.
        may_have_others = peering.is_shared or run.edit.leaving
        if peering.lacks_filter(machine) and may_have_others and not run.edit.asked_snapshot:
            found = f"{machine.name} got no packet filter yet, as the cluster could not be asked which nodes it has"
            raise Failure(f"{found}: {members.reason}\nRun pulumi up again once the API answers.")
        return {}

    data = {
        "NODE": machine.name,
        "PREPARED": machine.node.pool.prepared,
        "ENTRIES": peering.entries_for(machine),
        "PRUNED": "",
        "PORT": TUNNEL_PORT,
        "MAY_HAVE_TUNNELS": peering.may_have_tunnels(machine),
        "PRIVATE_KEY": peering.private_key(machine),
        "KEEPER": _keeper(run, machine),
    }
    files = [*SHARED_SCRIPTS, *own("list-peers", "filter")]
    admit = Script("admit-peers", files, data, [machine.id, run.edit.departures], seconds=900)
    return Step("admit-peers", run_scripts(machine.login, admit, decide=decide), IfDown.SKIP, parent=peering.component)


def all_admitted(run: Run) -> Step | None:
    """Stands for every `admit-peers`, so that a step that waits for them lists only one."""
    component = run.parts[Peering].component
    return Step("peers", Note("admitted"), parent=component) if component else None


def _await_script(machine: Machine) -> Script:
    return Script("tunnels", own("await-tunnels"), {"NODE": machine.name})


async def require_handshakes(machine: Machine, awaited: Mapping[str, str], say: Say) -> None:
    """Waits for the host's tunnels to answer. `awaited` has the peers' names by their addresses."""
    silent = await _await_script(machine).given(AWAITED=list(awaited)).run(machine.login, say)
    if names := ", ".join(f"{awaited[address]} ({address})" for address in silent.split()):
        raise Failure(
            f"{machine.name}: WireGuard got no answer from {names} in 40 s, so no traffic was moved into that "
            f"tunnel. Let UDP port {TUNNEL_PORT} pass between these hosts, in the provider's firewall and in "
            "their own. Then run pulumi up again."
        )


def await_tunnels(run: Run, machine: Machine) -> Step | None:
    """Waits for the public peers that are not down. Its inputs have their keys, so it runs again for each new one."""
    peering = run.parts[Peering]
    if not peering.may_have_tunnels(machine):
        return None

    async def work(say: Say) -> None:
        peers = [one for one in peering.public_peers(machine) if not await peering.members.is_silent(one.login)]
        await require_handshakes(machine, {await value_of(one.address): one.name for one in peers}, say)

    inputs = _await_script(machine).given(ENTRIES=peering.entries_for(machine), TRIGGER=machine.id)
    return Step("tunnels", Call(work, inputs.fingerprint()), IfDown.SKIP, parent=peering.component)


def drop_peers(run: Run, machine: Machine) -> Step:
    peering = run.parts[Peering]
    data = {"NODE": machine.name, "ENTRIES": peering.entries_for(machine), "PRUNED": run.config.name}
    drop = Script("drop-peers", own("list-peers", "apply-peers"), data, [machine.id, run.edit.departures])
    return Step("drop-peers", run_scripts(machine.login, drop), IfDown.SKIP, parent=peering.component)


def filter_ports(run: Run, machine: Machine) -> Step:
    """Closes Kubernetes' own ports on a private host's public addresses. No node uses those, so it needs no peers."""
    settings = run.parts[Peering].settings
    ports = ports_of(run.config, machine.node, settings, ())
    data = {
        "NODE": machine.name,
        "PREPARED": machine.node.pool.prepared,
        "POD_CIDR": settings.pod_cidr,
        "PRIVATE_RANGES": [str(one) for one in PRIVATE_RANGES],
        "CLOSED_TCP": ", ".join(map(str, ports.closed_tcp)),
        "CLOSED_UDP": ", ".join(map(str, ports.closed_udp)),
    }
    files = [*SHARED_SCRIPTS, *script.shared("firewall"), *own("second-address")]
    close = Script("filter", files, data, [machine.id], seconds=900, secret=False)
    return Step("filter", run_scripts(machine.login, close), IfDown.SKIP, parent=run.parent)
