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
from ...engine.private import value_of
from ...engine.step import Call, Step
from ...failure import Failure
from ...kubeadm.run import Run
from ...live.membership.actions import known_or_fail
from ...live.membership.api import Api
from ...live.membership.observe import listed
from ...ssh.client import Say
from .peers import Peer, entries, is_public, peer_of_node
from .public import Peering, require_handshakes

_READS_NOTES = "keelyard/reads-peers"  # a label that the host gives itself


class _ForeignHost(NamedTuple):
    peer: Peer
    will_answer: bool


def announce_nodes(run: Run, *, drops_others: bool = False) -> Step | None:
    """Has the other stacks' public hosts admit this stack's nodes, before these join."""
    peering = run.parts[Peering]
    if not peering.machines or not peering.tells_other_stacks:
        return None
    step = "withdraw-nodes" if drops_others else "announce-nodes"
    nodes = peering.as_peers(peering.machines)

    async def work(say: Say) -> None:
        api = (await run.applier(step, say)).api
        hosts = await _foreign_hosts(run, api)
        for host, _ in hosts:
            note = _note(host, await value_of(nodes), await value_of(peering.seed), drops_others=drops_others)
            change = f"keelyard/peers-{run.config.name}={note}"
            answer = await api.kubectl("annotate", "node", host.name, "--overwrite", change)
            if not answer.succeeded:
                found = f"{host.name} could not be told of this stack's nodes"
                raise Failure(f"{found}: {answer.reason}\nRun pulumi up again.")
        if not drops_others:
            await _await_tunnels(peering, [host.peer for host in hosts if host.will_answer], say)

    listing = nodes.apply(lambda peers: [asdict(peer) for peer in peers])
    inputs = Output.all(listing, peering.seed).apply(lambda known: digest([*known, run.edit.departures]))
    return Step(step, Call(work, Output.unsecret(inputs)), parent=run.parent)


def withdraw_nodes(run: Run) -> Step | None:
    """Has them drop the nodes that have left, once these are drained."""
    return announce_nodes(run, drops_others=True)


def _note(host: Peer, nodes: Sequence[Peer], seed: str, *, drops_others: bool) -> str:
    """Writes a note with a new id. A host follows each id once, so one that a restore brings back does no harm."""
    files = entries(host, nodes, seed)
    pairs = zip(files[::2], files[1::2], strict=True)
    words = [f"{address}:{base64.b64encode(text.encode()).decode()}" for address, text in pairs]
    return " ".join([secrets.token_hex(8), "only" if drops_others else "add", *words])


async def _foreign_hosts(run: Run, api: Api) -> list[_ForeignHost]:
    def read(node: dict[str, Any]) -> _ForeignHost | None:
        peer = peer_of_node(node, run.parts[Peering].settings.founding_site)
        if not peer or peer.stack == run.config.name or not is_public(peer.address):
            return None
        conditions = {one["type"]: one["status"] for one in node["status"].get("conditions", ())}
        reads_notes = _READS_NOTES in node["metadata"].get("labels", {})
        return _ForeignHost(peer, conditions.get("Ready") == "True" and reads_notes)

    return known_or_fail(await listed(api, read, "nodes"))


async def _await_tunnels(peering: Peering, hosts: Sequence[Peer], say: Say) -> None:
    for machine in peering.public:
        site = machine.site or peering.settings.founding_site
        awaited = {host.address: host.name for host in hosts if host.site == site}
        if awaited and not await peering.members.is_silent(machine.login):
            await require_handshakes(machine, awaited, say)
