"""The steps that give a stack's nodes their tunnels, and a hub its peers."""

from collections.abc import Sequence
from typing import Any

from pulumi import Output, Resource, Stash

from ..config.checks.cluster import is_address
from ..config.checks.lan import has_public_address
from ..machine import LINK_PORT, Endpoint, Hub, Machine
from ..site_kind import Request
from ..ssh import script
from ..ssh.client import Say
from ..ssh.keys import TunnelKey
from ..ssh.step import Data, Hold, Step, run_on
from ..state.private import value_of, without_dependencies
from .plan import Plan, refuse_overlap, routes_from

SHARED_SCRIPTS = ("ssh/scripts/apt.sh", "ssh/scripts/units.sh")
_VXLAN, _TCP = 50, 40  # bytes of headers
_NOWHERE = "192.0.0.8"  # RFC 7600's dummy address


def segment_size(mtu: int) -> int:
    """Returns the largest TCP segment of a pod that fits a tunnel with that MTU."""
    return mtu - _VXLAN - _TCP


class Tunnels:
    """A step named `link` only adds. `shut-out` runs once the nodes that leave are drained, which takes their links."""

    def __init__(
        self, request: Request, plan: Plan, endpoint: Endpoint, machines: Sequence[Machine], parent: Resource
    ) -> None:
        """`machines` are those that call the hub."""
        self._endpoint = endpoint
        self._request, self._plan, self._machines, self._parent = request, plan, machines, parent
        self._admitted: list[Stash] = []
        self._hub_marks: list[Output[bool]] = []

    def _key_of(self, machine: Machine) -> TunnelKey:
        """A machine that is made anew, or a host that comes back, gets another."""
        return self._request.keys.tunnel_key(Output.concat(machine.name, " ", machine.id, f" {self._plan.rotation}"))

    def _peers_step(self, entries: Sequence[Any], *, prune: bool, **own: Any) -> Step:
        """With `own` it also sets the machine's end up, which a joined stack leaves to the hub's owner."""
        plan, files = self._plan, [*SHARED_SCRIPTS, "links/scripts/peers.sh", *["links/scripts/link.sh"] * bool(own)]
        data = {"STACK": self._request.config.name, "HUB_SITE": plan.hub_site, "ENTRIES": entries, "PRUNE": prune}
        return Step("shut-out" if prune else "link", files, {**data, **own}, [plan.edits], seconds=900)

    def _end(self, key: TunnelKey, machine: Machine | None, port: int) -> dict[str, Any]:
        mtu, ranges = self._plan.mtu, self._plan.ranges
        own = [cidr for site, cidr in ranges if machine and site == machine.site]
        is_alone = len(own) == 1 and (isinstance(own[0], Output) or own[0].endswith("/32"))
        keeper = {"MTU": mtu, "SEGMENT": segment_size(mtu)}
        keeper["IS_EXPOSED"] = bool(machine and is_alone and has_public_address(machine.node))
        data = {"PRIVATE_KEY": key.private, "PORT": port, "ADDRESS": machine.address if machine else ""}
        data |= {"NODE": machine.name, "PREPARED": machine.node.pool.prepared} if machine else {}
        return {**data, "KEEPER": script.Program("links/scripts/keep-link.sh", keeper)}

    def on_hub(
        self, hub: Hub, *after: Resource, prune: bool, key: TunnelKey | None = None, node: Machine | None = None
    ) -> Resource:
        """`node` is the hub itself, if it is one. It relays for its own site's nodes, and talks to them directly."""
        entries: list[Any] = []
        for machine in self._machines:
            use = "Relay" if machine.site == self._plan.hub_site else "Route"
            section = "[Peer]\nPublicKey = {0}\nAllowedIPs = {1}/32\n# {2} {1}/32"
            entries += [machine.name, Output.format(section, self._key_of(machine).public, machine.address, use)]
        joined = [str(cidr) for cidrs in self._request.config.wireguard.joined_networks.values() for cidr in cidrs]
        own = {**self._end(key, node, LINK_PORT), "JOINED_NETWORKS": joined} if key else {}
        step = self._peers_step(entries, prune=prune, **own)

        async def decide(say: Say) -> Data:
            refuse_overlap(await value_of(Output.from_input(self._plan.ranges)))
            return {}

        def hold(name: str, mark: Output[str]) -> Output[str]:
            wanted = without_dependencies(Output.concat(hub.id, " ", mark))
            held = hub.hold(name, wanted)
            self._hub_marks.append(Output.all(wanted, held).apply(lambda both: bool(both[0] == both[1])))
            return held

        steps = [step, *self._endpoint_steps(node, prune=prune)] if node else [step]
        made = run_on(hub.login, *steps, parent=self._parent, after=[hub.ready, *after], hold=hold, decide=decide)
        self._admitted += [] if prune else [made]
        return made

    def on_node(self, machine: Machine, *after: Resource, prune: bool) -> Resource:
        """It calls the hub, and keeps its NAT's door open. Nodes of its own site are not reached through the tunnel."""
        plan, hubs_are_set = self._plan, [*self._hub_marks]
        section = "[Peer]\nPublicKey = {0}\nAllowedIPs = 0.0.0.0/0\nEndpoint = {1}:{2}\nPersistentKeepalive = 10"
        hub = plan.hub_address_nearby if machine.site == plan.hub_site else plan.hub_address
        entries = Output.all(Output.format(section, plan.hub_key, hub, LINK_PORT), plan.ranges)
        listed: Any = entries.apply(lambda known: ["hub", known[0], *routes_from(machine.site, known[1])])
        step = self._peers_step(listed, prune=prune, **self._end(self._key_of(machine), machine, 0))

        async def decide(say: Say) -> Data:
            """The founding site's nodes can do without a hub that this run had to skip."""
            is_needed = machine.site != plan.founding_site
            return {"HUB_IS_SET": is_needed or any([await value_of(one) for one in hubs_are_set])}

        steps, hold = [step, *self._endpoint_steps(machine, prune=prune)], self._hold(machine)
        after = (machine.ready, *self._admitted, *after)
        return run_on(machine.login, *steps, parent=self._parent, after=after, hold=hold, decide=decide)

    def behind_hub(self, machine: Machine) -> Resource:
        """A cloud's node, whose default route is the hub."""
        steps = self._endpoint_steps(machine, prune=False)
        after, hold = [machine.ready, *self._admitted], self._hold(machine)
        return run_on(machine.login, *steps, parent=self._parent, after=after, hold=hold) if steps else machine.ready

    def _hold(self, machine: Machine) -> Hold:
        return self._request.behind.hold(machine.name, machine.id, in_any_role=True)

    def _endpoint_steps(self, machine: Machine, *, prune: bool) -> list[Step]:
        """An endpoint on a LAN is not for other sites to reach, so their nodes each pick an API server themselves."""
        endpoint, servers = self._endpoint, self._plan.api_servers
        if prune or not servers or machine.site in ("", self._plan.founding_site):
            return []
        name = "" if is_address(endpoint.host) else endpoint.host
        keeper: dict[str, script.Value] = {
            "ENDPOINT": _NOWHERE if name else endpoint.host,
            "PORT": endpoint.port,
            "NAME": name,
        }
        program = Output.all(*servers).apply(
            lambda known: script.Program("links/scripts/keep-endpoint.sh", {**keeper, "SERVERS": known})
        )
        data = {"NODE": machine.name, "PREPARED": machine.node.pool.prepared, "KEEPER": program, **keeper}
        return [Step("endpoint", [*SHARED_SCRIPTS, "links/scripts/endpoint.sh"], data, [machine.id], 900, secret=False)]
