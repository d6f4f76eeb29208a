"""Tells the public hosts of the cluster's other stacks which nodes this stack has.

It can't log in to them. So it leaves a note on each one's Node, which keep-peers.sh reads with the kubelet's
credential. A host that is down finds the note when it is back.
"""

import base64
import secrets
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from pulumi import Output

from ...digest import digest
from ...engine.machine import Machine
from ...engine.private import value_of
from ...engine.site import Request
from ...engine.step import Call, Step
from ...failure import Failure
from ...kubeadm.run import Run
from ...live.membership.api import Api
from ...live.membership.observe import listed
from ...live.membership.picture import Unknown
from ...ssh.client import Say
from . import handshakes
from .members import Members
from .peers import Peer, entries, is_public, peer_of_node

_READS_NOTES = "keelyard/reads-peers"  # a label that the host gives itself


class _Host(NamedTuple):
    peer: Peer
    will_answer: bool


def note(host: Peer, nodes: Sequence[Peer], seed: str, *, drops_others: bool) -> str:
    """A host follows each note once, by its id. So an old one that a restore brings back does no harm."""
    files = entries(host, nodes, seed)
    pairs = zip(files[::2], files[1::2], strict=True)
    words = [f"{address}:{base64.b64encode(text.encode()).decode()}" for address, text in pairs]
    return " ".join([secrets.token_hex(8), "only" if drops_others else "add", *words])


class OtherStacks:
    """Makes the steps that write the notes.

    :param own: This stack's nodes, but for those in a cloud.
    :param public: Its public hosts.
    """

    def __init__(
        self, request: Request, members: Members, own: Output[list[Peer]], seed: Output[str], public: Sequence[Machine]
    ) -> None:
        self._request, self._members, self._own, self._seed, self._public = request, members, own, seed, public
        departures = request.edit.departures
        reasons = Output.all(own, seed).apply(lambda known: digest([[*map(asdict, known[0])], known[1], departures]))
        self._inputs = Output.unsecret(reasons)

    def announce(self, run: Run, *, drops_others: bool) -> Step:
        """Nodes are added before they join, and dropped once they are drained."""
        step = "withdraw-nodes" if drops_others else "announce-nodes"

        async def work(say: Say) -> None:
            api = (await run.applier(step, say)).api
            hosts = await self._hosts(api)
            for host in hosts:
                await self._write(api, host.peer, drops_others=drops_others)
            if not drops_others:
                await self._await_tunnels([host.peer for host in hosts if host.will_answer], say)

        return Step(step, Call(work, self._inputs), parent=self._request.parent)

    async def _hosts(self, api: Api) -> list[_Host]:
        """Returns the public hosts of the other stacks."""

        def read(node: dict[str, Any]) -> _Host | None:
            peer = peer_of_node(node, self._members.founding_site)
            if not peer or peer.stack == self._request.config.name or not is_public(peer.address):
                return None
            conditions = {one["type"]: one["status"] for one in node["status"].get("conditions", ())}
            return _Host(peer, conditions.get("Ready") == "True" and _READS_NOTES in node["metadata"].get("labels", {}))

        hosts = await listed(api, read, "nodes")
        if isinstance(hosts, Unknown):
            raise Failure(f"{hosts.reason}\nRun pulumi up again.")
        return hosts

    async def _write(self, api: Api, host: Peer, *, drops_others: bool) -> None:
        text = note(host, await value_of(self._own), await value_of(self._seed), drops_others=drops_others)
        change = f"keelyard/peers-{self._request.config.name}={text}"
        answer = await api.kubectl("annotate", "node", host.name, "--overwrite", change)
        if not answer.succeeded:
            raise Failure(f"{host.name} could not be told of this stack's nodes: {answer.reason}\nRun pulumi up again.")

    async def _await_tunnels(self, hosts: Sequence[Peer], say: Say) -> None:
        for machine in self._public:
            site = machine.site or self._members.founding_site
            awaited = {host.address: host.name for host in hosts if host.site == site}
            if awaited and not await self._members.is_silent(machine.login):
                await handshakes.await_tunnels(machine, awaited, say)
