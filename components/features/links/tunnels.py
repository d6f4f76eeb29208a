"""The steps that give a stack's nodes their tunnels, and a hub its peers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from pulumi import Output, Resource

from ...config.addresses import is_address
from ...config.nodes import has_public_address
from ...engine.keys import TunnelKey
from ...engine.machine import LINK_PORT, Endpoint, Hub, Machine
from ...engine.private import value_of, without_dependencies
from ...engine.script import Data, Script
from ...engine.site import Request
from ...engine.step import IfDown, Relay, Step, run_scripts
from ...ssh import script
from ...ssh.client import Say
from .layout import Layout, refuse_overlap, routes_from

own = script.files_in("features/links/scripts")
SHARED_SCRIPTS = script.shared("apt", "units")
_VXLAN, _TCP = 50, 40  # bytes of headers
_NOWHERE = "192.0.0.8"  # RFC 7600's dummy address


def segment_size(mtu: int) -> int:
    """Returns the largest TCP segment of a pod that fits a tunnel with that MTU."""
    return mtu - _VXLAN - _TCP


class OwnHub(NamedTuple):
    """What only the stack that owns the hub knows of it."""

    key: TunnelKey
    node: Machine | None  # if it is one. It relays for its own site's nodes, and talks to them directly


@dataclass(frozen=True)
class Tunnels:
    """A step named `link` only adds. `shut-out` runs once the nodes that leave are drained, and takes their links.

    :param spokes: The machines that call the hub.
    :param behind_hub: The cloud's nodes, whose default route is the hub.
    """

    request: Request
    layout: Layout
    endpoint: Endpoint
    parent: Resource
    hubs: Sequence[Hub]
    spokes: Sequence[Machine]
    behind_hub: Sequence[Machine] = ()
    own_hub: OwnHub | None = None

    def unlink(self, hub: Hub) -> Step | None:
        """Shuts all of a joined stack's nodes out of the parent's hub, when the stack goes."""
        if self.own_hub:
            return None
        stack = self.request.config.name
        data = {"STACK": stack, "HUB_SITE": "", "ENTRIES": [], "PRUNE": True}
        advice = f"If it still exists, delete /var/lib/keelyard/links/{stack} on it, and reboot it."
        relay = Relay([hub.login], Script("unlink", own("peers"), data), patience=20, advice=advice, on_delete=True)
        return Step("unlink", relay, parent=self.parent)

    def on_hub(self, hub: Hub, *, prune: bool) -> Step:
        entries: list[Any] = []
        for machine in self.spokes:
            use = "Relay" if machine.site == self.layout.hub_site else "Route"
            section = "[Peer]\nPublicKey = {0}\nAllowedIPs = {1}/32\n# {2} {1}/32"
            entries += [machine.name, Output.format(section, self._key_of(machine).public, machine.address, use)]
        end, more = {}, []
        if self.own_hub:
            key, node = self.own_hub
            joined = [str(cidr) for cidrs in self.request.config.wireguard.joined_networks.values() for cidr in cidrs]
            end = {**self._end(key, node, LINK_PORT), "JOINED_NETWORKS": joined}
            more = self._endpoint_scripts(node) if node and not prune else []
        peers = self._peers_script(entries, end, prune=prune)

        async def decide(say: Say) -> Data:
            refuse_overlap(await value_of(Output.from_input(self.layout.ranges)))
            return {}

        call = run_scripts(hub.login, peers, *more, decide=decide)
        inputs = without_dependencies(Output.concat(hub.id, " ", call.inputs))
        return Step(peers.name, replace(call, inputs=inputs), hub.if_down, parent=self.parent)

    def on_node(self, machine: Machine, *, prune: bool) -> Step:
        """It calls the hub, and keeps its NAT's door open. Nodes of its own site are not reached through the tunnel."""
        layout = self.layout
        section = "[Peer]\nPublicKey = {0}\nAllowedIPs = 0.0.0.0/0\nEndpoint = {1}:{2}\nPersistentKeepalive = 10"
        address = layout.hub_address_nearby if machine.site == layout.hub_site else layout.hub_address
        entries = Output.all(Output.format(section, layout.hub_key, address, LINK_PORT), layout.ranges)
        listed = entries.apply(lambda known: ["hub", known[0], *routes_from(machine.site, known[1])])
        peers = self._peers_script(listed, self._end(self._key_of(machine), machine, 0), prune=prune)

        async def decide(say: Say) -> Data:
            """The founding site's nodes can do without a hub that this run had to skip."""
            skipped = [await self.request.steps.is_put_off(f"{hub.name}-link") for hub in self.hubs]
            return {"HUB_IS_SET": machine.site != layout.founding_site or not all(skipped)}

        more = [] if prune else self._endpoint_scripts(machine)
        return Step(
            peers.name, run_scripts(machine.login, peers, *more, decide=decide), IfDown.SKIP, parent=self.parent
        )

    def endpoint_only(self, machine: Machine) -> Step | None:
        if not (scripts := self._endpoint_scripts(machine)):
            return None
        return Step("endpoint", run_scripts(machine.login, *scripts), IfDown.SKIP, parent=self.parent)

    def _key_of(self, machine: Machine) -> TunnelKey:
        """A machine that is recreated, or a host that comes back, gets another."""
        return self.request.keys.tunnel_key(Output.concat(machine.name, " ", machine.id, f" {self.layout.rotation}"))

    def _peers_script(self, entries: object, end: Data, *, prune: bool) -> Script:
        """With `end` it also sets the machine's end up, which a joined stack leaves to the hub's owner."""
        files = [*SHARED_SCRIPTS, *(own("peers", "link") if end else own("peers"))]
        data = {"STACK": self.request.config.name, "HUB_SITE": self.layout.hub_site, "ENTRIES": entries, "PRUNE": prune}
        return Script("shut-out" if prune else "link", files, {**data, **end}, [self.layout.edits], seconds=900)

    def _end(self, key: TunnelKey, machine: Machine | None, port: int) -> dict[str, Any]:
        mtu, ranges = self.layout.mtu, self.layout.ranges
        near = [cidr for site, cidr in ranges if machine and site == machine.site]
        is_alone = len(near) == 1 and (isinstance(near[0], Output) or near[0].endswith("/32"))
        keeper = {"MTU": mtu, "SEGMENT": segment_size(mtu)}
        keeper["IS_EXPOSED"] = bool(machine and is_alone and has_public_address(machine.node))
        data = {"PRIVATE_KEY": key.private, "PORT": port, "ADDRESS": machine.address if machine else ""}
        data |= {"NODE": machine.name, "PREPARED": machine.node.pool.prepared} if machine else {}
        return {**data, "KEEPER": script.Program("features/links/scripts/keep-link.sh", keeper)}

    def _endpoint_scripts(self, machine: Machine) -> list[Script]:
        """An endpoint on a LAN is not for other sites to reach, so their nodes each pick an API server themselves."""
        endpoint, servers = self.endpoint, self.layout.api_servers
        if not servers or machine.site in ("", self.layout.founding_site):
            return []
        name = "" if is_address(endpoint.host) else endpoint.host
        keeper: dict[str, script.Value] = {
            "ENDPOINT": _NOWHERE if name else endpoint.host,
            "PORT": endpoint.port,
            "NAME": name,
        }
        program = Output.all(*servers).apply(
            lambda known: script.Program("features/links/scripts/keep-endpoint.sh", {**keeper, "SERVERS": known})
        )
        data = {"NODE": machine.name, "PREPARED": machine.node.pool.prepared, "KEEPER": program, **keeper}
        files = [*SHARED_SCRIPTS, *own("endpoint")]
        return [Script("endpoint", files, data, [machine.id], seconds=900, secret=False)]
