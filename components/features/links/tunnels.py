"""The steps that give a stack's nodes their tunnels, and a hub its peers.

A step named `link` only adds. `shut-out` runs once the nodes that leave are drained, and takes their links away.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from ipaddress import IPv4Network
from itertools import combinations
from typing import Any

from pulumi import Input, Output, Resource

from ...config.addresses import is_address, is_private
from ...config.nodes import has_public_address
from ...engine.login import KeyPair
from ...engine.private import value_of, without_dependencies
from ...engine.site import LINK_PORT, Hub, Machine
from ...engine.step import Data, IfDown, Relay, Script, Step, run_scripts
from ...failure import Failure
from ...kubeadm.run import Run
from ...ssh import script
from ...ssh.client import Say

own = script.files_in("features/links/scripts")
SHARED_SCRIPTS = script.shared("apt", "units")
_VXLAN_HEADERS = 50  # bytes
_TCP_HEADERS = 40
_NOWHERE = "192.0.0.8"  # RFC 7600's dummy address


@dataclass(frozen=True)
class Layout:
    """What every machine must know of the links. It is in the `join` output, so fields are only ever added."""

    founding_site: str
    hub_site: str  # empty once there is only one site again
    hub_address: Input[str]
    hub_address_nearby: Input[str]  # for the nodes of its own site
    hub_key: Input[str]
    mtu: int
    rotation: int
    ranges: Sequence[Sequence[Any]]  # each is a site, and a range of its nodes
    api_servers: Sequence[Input[str]]  # none if the endpoint is a balancer that every site reaches


@dataclass(frozen=True)
class Tunnels:
    """The ends of one stack's tunnels."""

    layout: Layout
    component: Resource
    hubs: Sequence[Hub]
    spokes: Sequence[Machine]  # the machines that call the hub
    behind_hub: Sequence[Machine] = ()  # the cloud's nodes, whose default route is the hub
    hub_key: KeyPair | None = None  # only the stack that owns the hub has it
    hub_node: Machine | None = None  # it relays for its own site's nodes, and talks to them directly
    has_own_seed: bool = False  # in a joined stack: whether the parent's rotation has made a new seed


def hubs(run: Run) -> Sequence[Hub]:
    tunnels = run.parts.find(Tunnels)
    return tunnels.hubs if tunnels else ()


def spokes(run: Run) -> Sequence[Machine]:
    tunnels = run.parts.find(Tunnels)
    return tunnels.spokes if tunnels else ()


def behind_hub(run: Run) -> Sequence[Machine]:
    tunnels = run.parts.find(Tunnels)
    return tunnels.behind_hub if tunnels else ()


def unlink(run: Run, hub: Hub) -> Step | None:
    """Shuts all of a joined stack's nodes out of the parent's hub, when the stack goes."""
    tunnels = run.parts[Tunnels]
    if tunnels.hub_key:
        return None
    data = {"STACK": run.config.name, "HUB_SITE": "", "ENTRIES": [], "PRUNE": True}
    advice = f"If it still exists, delete /var/lib/keelyard/links/{run.config.name} on it, and reboot it."
    relay = Relay([hub.login], Script("unlink", own("peers"), data), patience=20, advice=advice, on_delete=True)
    return Step("unlink", relay, parent=tunnels.component)


def link_hub(run: Run, hub: Hub, *, prune: bool = False) -> Step:
    """Gives the hub this stack's nodes as peers. Only the stack that owns the hub also sets up its end."""
    tunnels = run.parts[Tunnels]
    layout, node = tunnels.layout, tunnels.hub_node
    entries: list[Any] = []
    for machine in tunnels.spokes:
        use = "Relay" if machine.site == layout.hub_site else "Route"
        section = "[Peer]\nPublicKey = {0}\nAllowedIPs = {1}/32\n# {2} {1}/32"
        entries += [machine.name, Output.format(section, _key_of(run, machine).public, machine.address, use)]
    end = {}
    if tunnels.hub_key:
        joined = [str(cidr) for cidrs in run.config.wireguard.joined_networks.values() for cidr in cidrs]
        end = {**_end(layout, tunnels.hub_key, node, LINK_PORT), "JOINED_NETWORKS": joined}
    scripts = [_peers_script(run, entries, end, prune=prune)]
    if node and not prune:
        scripts += _endpoint_scripts(run, node)

    async def decide(say: Say) -> Data:
        _refuse_overlap(await value_of(Output.from_input(layout.ranges)))
        return {}

    call = run_scripts(hub.login, *scripts, decide=decide)
    inputs = without_dependencies(Output.concat(hub.id, " ", call.inputs))
    return Step(scripts[0].name, replace(call, inputs=inputs), hub.if_down, parent=tunnels.component)


def link_node(run: Run, machine: Machine, *, prune: bool = False) -> Step:
    """Has the node call the hub, and keep its NAT's door open. Its own site is not reached through the tunnel."""
    tunnels = run.parts[Tunnels]
    layout = tunnels.layout
    section = "[Peer]\nPublicKey = {0}\nAllowedIPs = 0.0.0.0/0\nEndpoint = {1}:{2}\nPersistentKeepalive = 10"
    address = layout.hub_address_nearby if machine.site == layout.hub_site else layout.hub_address
    parts = Output.all(Output.format(section, layout.hub_key, address, LINK_PORT), layout.ranges)
    entries = parts.apply(lambda known: ["hub", known[0], *_routes_from(machine.site, known[1])])
    scripts = [_peers_script(run, entries, _end(layout, _key_of(run, machine), machine, 0), prune=prune)]
    if not prune:
        scripts += _endpoint_scripts(run, machine)

    async def decide(say: Say) -> Data:
        # The founding site's nodes can do without a hub that this run had to skip.
        skipped = [run.steps.is_put_off(f"{hub.name}-link") for hub in tunnels.hubs]
        return {"HUB_IS_SET": machine.site != layout.founding_site or not all(skipped)}

    call = run_scripts(machine.login, *scripts, decide=decide)
    return Step(scripts[0].name, call, IfDown.SKIP, parent=tunnels.component)


def reach_endpoint(run: Run, machine: Machine) -> Step | None:
    if not (scripts := _endpoint_scripts(run, machine)):
        return None
    return Step("endpoint", run_scripts(machine.login, *scripts), IfDown.SKIP, parent=run.parts[Tunnels].component)


def shut_out_at_hub(run: Run, hub: Hub) -> Step:
    return link_hub(run, hub, prune=True)


def shut_out_at_node(run: Run, machine: Machine) -> Step:
    return link_node(run, machine, prune=True)


def segment_size(mtu: int) -> int:
    """Returns the largest TCP segment of a pod that fits a tunnel with that MTU."""
    return mtu - _VXLAN_HEADERS - _TCP_HEADERS


def _routes_from(here: str, ranges: Sequence[Sequence[str]]) -> Iterator[str]:
    """Yields names and texts for peers.sh. Near is a public address that pods' traffic may go to without the tunnel."""
    for site, cidr in ranges:
        if site != here or not is_private(IPv4Network(cidr)):
            yield from (cidr.replace("/", "-"), f"# {'Near' if site == here else 'Route'} {cidr}")


def _refuse_overlap(ranges: Sequence[Sequence[str]]) -> None:
    """Fails if two sites share addresses. The preview can't see one that DHCP or a name gives."""
    known = [(site, IPv4Network(cidr)) for site, cidr in ranges]
    for (site, cidr), (other_site, other) in combinations(known, 2):
        if site != other_site and cidr.overlaps(other):
            found = f"{other} at {other_site} overlaps {cidr} at {site}, so no link was changed"
            raise Failure(f"{found}. Sites need networks that are apart: take the new site out, and give it another.")


def _key_of(run: Run, machine: Machine) -> KeyPair:
    """Derives the machine's key. One that is recreated, or a host that comes back, gets another."""
    tunnels, owner = run.parts[Tunnels], Output.concat(machine.name, " ", machine.id)
    return run.keys.tunnel_key(owner, tunnels.layout.rotation, has_own_seed=tunnels.has_own_seed)


def _peers_script(run: Run, entries: object, end: Data, *, prune: bool) -> Script:
    layout = run.parts[Tunnels].layout
    files = own("peers", "link") if end else own("peers")
    data = {"STACK": run.config.name, "HUB_SITE": layout.hub_site, "ENTRIES": entries, "PRUNE": prune, **end}
    return Script("shut-out" if prune else "link", [*SHARED_SCRIPTS, *files], data, seconds=900)


def _end(layout: Layout, key: KeyPair, machine: Machine | None, port: int) -> dict[str, Any]:
    """Returns the data that sets up one end of a tunnel. A cloud's gateway has no `machine`."""
    data: dict[str, Any] = {"PRIVATE_KEY": key.private, "PORT": port, "ADDRESS": ""}
    keeper = {"MTU": layout.mtu, "SEGMENT": segment_size(layout.mtu), "IS_EXPOSED": False}
    if machine:
        data |= {"ADDRESS": machine.address, "NODE": machine.name, "PREPARED": machine.node.pool.prepared}
        near = [cidr for site, cidr in layout.ranges if site == machine.site]
        is_alone = len(near) == 1 and (isinstance(near[0], Output) or near[0].endswith("/32"))
        keeper["IS_EXPOSED"] = is_alone and has_public_address(machine.node)
    return {**data, "KEEPER": script.Program("features/links/scripts/keep-link.sh", keeper)}


def _endpoint_scripts(run: Run, machine: Machine) -> list[Script]:
    """Has a node of another site pick an API server itself, as it can't reach an endpoint on a LAN."""
    layout = run.parts[Tunnels].layout
    if not layout.api_servers or machine.site in ("", layout.founding_site):
        return []
    keeper: dict[str, script.Value] = {"ENDPOINT": run.endpoint.host, "PORT": run.endpoint.port, "NAME": ""}
    if not is_address(run.endpoint.host):
        keeper |= {"ENDPOINT": _NOWHERE, "NAME": run.endpoint.host}
    program = Output.all(*layout.api_servers).apply(
        lambda known: script.Program("features/links/scripts/keep-endpoint.sh", {**keeper, "SERVERS": known})
    )
    data = {"NODE": machine.name, "PREPARED": machine.node.pool.prepared, "KEEPER": program, **keeper}
    return [Script("endpoint", [*SHARED_SCRIPTS, *own("endpoint")], data, [machine.id], seconds=900, secret=False)]
