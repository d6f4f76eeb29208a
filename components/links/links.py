"""Gives the hubs and the remote nodes their tunnels, and shuts out nodes that have left."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pulumi import ComponentResource, Output, Resource, ResourceOptions

from .. import sites
from ..machine import LINK_PORT, Hub, Machine, Site
from ..site_kind import LanKind, Request
from ..ssh import hooks, script
from ..ssh.client import Say
from ..ssh.keys import TunnelKey
from ..ssh.step import Step, run_on
from ..state.private import without_dependencies

_FILES = ("ssh/scripts/apt.sh", "ssh/scripts/units.sh", "links/scripts/link.sh")
_VXLAN, _TCP = 50, 40  # bytes of headers


class Links(ComponentResource):
    """The machines of all other sites, joined to the founding one. `site` is the whole, for kubeadm."""

    def __init__(self, request: Request, founding: Site, edits: int) -> None:
        """`request` has the nodes of the other sites. `edits` changes with the links' settings."""
        super().__init__("keelyard:links:Links", request.name, None, request.opts)
        self._request, self._founding, self._edits = request, founding, edits
        self._hub_key, self._machines = self._key("hub"), list[Machine]()
        for kind in sites.kinds():
            if isinstance(kind, LanKind) and (own := [n for n in request.nodes if kind.has(request.config, n.pool)]):
                self._machines += kind.machines(replace(request, nodes=own, opts=ResourceOptions(parent=self)))
        admitted = [self._on_hub(hub, "link", [hub.ready], prune=False) for hub in founding.hubs]
        linked = [replace(machine, ready=self._on_node(machine, admitted)) for machine in self._machines]
        self.site = replace(founding, machines=[*founding.machines, *linked])
        self.register_outputs({"sites": request.config.remote_sites})

    def _key(self, owner: str | Output[str]) -> TunnelKey:
        return self._request.keys.tunnel_key(Output.concat(owner, f" {self._request.config.wireguard.rotation}"))

    def _key_of(self, machine: Machine) -> TunnelKey:
        """A machine that is made anew, or a host that comes back, gets another."""
        return self._key(Output.concat(machine.name, " ", machine.id))

    def _step(
        self, name: str, key: TunnelKey, peers: Sequence[Any], *, prune: bool, address: Output[str] | str = ""
    ) -> Step:
        mtu = self._request.config.wireguard.mtu
        keeper = {"MTU": mtu, "SEGMENT": mtu - _VXLAN - _TCP}
        data = {
            "PRIVATE_KEY": key.private,
            "PORT": 0 if isinstance(address, Output) else LINK_PORT,
            "PEERS": peers,
            "PRUNE": prune,
            "ADDRESS": address,
            "MTU": mtu,
            "KEEPER": script.Program("links/scripts/keep-link.sh", keeper),
        }
        return Step(name, _FILES, data, [self._edits], seconds=900)

    def _on_hub(self, hub: Hub, name: str, after: Sequence[Resource], *, prune: bool) -> Resource:
        peers: list[Any] = []
        for machine in self._machines:
            section = "[Peer]\nPublicKey = {0}\nAllowedIPs = {1}/32"
            peers += [machine.name, Output.format(section, self._key_of(machine).public, machine.address)]
        step = self._step(name, self._hub_key, peers, prune=prune)

        async def work(say: Say) -> None:
            await step.run(hub.login, say)

        name, mark = f"{hub.login.alias}-{name}", without_dependencies(Output.concat(hub.id, " ", step.fingerprint()))
        return hooks.task(name, hub.hold(name, mark), work, self, after)

    def _on_node(self, machine: Machine, after: Sequence[Resource]) -> Resource:
        """It calls the hub, and keeps its NAT's door open. Nodes of its own site are not reached through the tunnel."""
        elsewhere = (other.address for other in self._machines if other.node.site != machine.node.site)
        ranges = Output.all(*(Output.concat(a, "/32") for a in elsewhere), self._founding.network).apply(", ".join)
        section = "[Peer]\nPublicKey = {0}\nAllowedIPs = {1}\nEndpoint = {2}:{3}\nPersistentKeepalive = 10"
        hub = Output.format(section, self._hub_key.public, ranges, self._founding.endpoint.public_host, LINK_PORT)
        step = self._step("link", self._key_of(machine), ["hub", hub], prune=True, address=machine.address)
        step = step.given(NODE=machine.name, PREPARED=machine.node.pool.prepared)
        hold = self._request.behind.hold(machine.name, machine.id)
        return run_on(machine.login, step, parent=self, after=[machine.ready, *after], hold=hold)

    def shut_out(self, after: Resource) -> list[Resource]:
        """Only once the nodes that leave have been drained, which takes their links."""
        return [self._on_hub(hub, "shut-out", [hub.ready, after], prune=True) for hub in self._founding.hubs]
