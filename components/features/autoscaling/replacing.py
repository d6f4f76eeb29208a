"""Brings the autoscaled servers to the stack file: it replaces those that are outdated, and deletes those too many."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ...failure import Failure
from ...live.membership import drain, plan, steps, volumes
from ...live.membership.actions import Action, Wait, known, known_or
from ...live.membership.api import Json
from ...live.membership.apply import Applier
from ...live.membership.observe import observe
from ...live.membership.picture import LiveNode, Picture, Wanted
from ...poll import Poll
from ...threads import in_thread
from . import reports
from .groups import Group
from .joiner import marks
from .reports import JoinersReport

_JOIN_SECONDS = 900  # the autoscaler deletes a server that takes longer
IsCurrent = Callable[[Group, Json], bool]


class Servers(Protocol):
    def listed(self) -> list[Json]: ...

    def order(self, group: Group, old: Json) -> Json: ...

    def delete(self, server: Json) -> None: ...


class Move(NamedTuple):
    """A server that goes."""

    server: Json
    succeeded_in: Group | None = None  # the group that first gets another in its place


def next_move(
    servers: Sequence[Json], groups: Sequence[Group], nodes: Mapping[str, LiveNode], is_current: IsCurrent
) -> Move | None:
    """Those that just go come first, as they make room. Only a server that may have pods needs a successor."""

    def is_ready(server: Json) -> bool:
        return server["name"] in nodes and nodes[server["name"]].is_ready

    for server in servers:
        if server["labels"][marks.GROUP] not in (group.name for group in groups):
            return Move(server)
    to_replace = []
    for group in groups:
        own = [server for server in servers if server["labels"][marks.GROUP] == group.name]
        outdated = [server for server in own if not is_current(group, server)]
        if idle := [server for server in outdated if not is_ready(server)]:
            return Move(idle[0])
        # A run that was cut short may have left a successor. It takes no room of its own, and comes first.
        begun = [server for server in outdated if _successor(own, server)]
        if len(own) - len(begun) > group.max:
            return Move(min(own, key=lambda server: (server not in outdated, is_ready(server), -server["id"])))
        to_replace += [Move(server, group) for server in (*begun, *outdated)]
    return to_replace[0] if to_replace else None


def _successor(servers: Sequence[Json], old: Json) -> Json | None:
    return next((server for server in servers if server["labels"].get(marks.REPLACES) == str(old["id"])), None)


@dataclass(frozen=True)
class Replacement:
    cluster: Applier
    servers: Servers
    groups: Sequence[Group]
    is_current: IsCurrent

    async def run(self) -> None:
        successors: set[str] = set()
        while True:
            picture = await self.cluster.ask(_with_nodes, "volumes")
            servers = await in_thread(self.servers.listed)  # after the Nodes, so that none of those is newer
            if not (move := next_move(servers, self.groups, known(picture.nodes), self.is_current)):
                break
            name = move.server["name"]
            if move.succeeded_in and name in successors:
                found = f"{name} was made in this run, and has joined with older settings all the same"
                raise Failure(f"{found}. Check that every control plane is up, and run pulumi up again.")
            await self._refuse_losses(picture, name)
            if move.succeeded_in:
                new = _successor(servers, move.server) or await self._order(move.succeeded_in, move.server)
                successors.add(new["name"])
                await self._wait_for(new, name)
            await self._remove(move.server)
        # The joiner would delete these, unless the last pool has gone.
        left = {name for name, node in known(picture.nodes).items() if node.is_autoscaled}
        await self.cluster.do(*(Action("delete node", name) for name in left - {one["name"] for one in servers}))
        await self.cluster.converge(_back_in_service)

    async def _refuse_losses(self, picture: Picture, name: str) -> None:
        wanted = self.cluster.wanted
        refusal = volumes.why_it_must_stay(picture, name, wanted.may_lose)
        if not refusal and not wanted.is_forced(name):
            with suppress(Wait):  # the drain asks again
                refusal = drain.why_not_to_drain(name, await drain.movable_pods(self.cluster.api, name))
        if refusal:
            raise Failure(f"{refusal}. Its server stays.")

    async def _order(self, group: Group, old: Json) -> Json:
        self.cluster.say(f"ordering a successor of {old['name']}")
        try:
            return await in_thread(self.servers.order, group, old)
        except Failure as failure:
            raise Failure(
                f"{old['name']} got no successor, so it was not touched. {failure}\nRun pulumi up again later, or give "
                f"the pool {group.pool_name} another type. At the account's limit, a lower `max` makes room."
            ) from None

    async def _wait_for(self, new: Json, old: str) -> None:
        """One that doesn't join is deleted, so that it is not billed."""
        name, api = new["name"], self.cluster.api
        self.cluster.say(f"waiting for {name}, which succeeds {old}")
        async for _ in Poll(_JOIN_SECONDS, pause=2):
            nodes = known_or((await observe(api)).nodes, {})
            if name in nodes and nodes[name].is_ready:
                await steps.wait_for_addons(self.cluster, len(nodes))
                return
            report = known_or(await reports.of_joiner(api), JoinersReport())
            if name in report.failures:
                break
        late = f"It was not Ready in {_JOIN_SECONDS // 60} minutes. See journalctl -u {marks.NAME} on a control plane."
        said = report.failures.get(name) or f"{late} {report.error}".rstrip()
        await self._remove(new)
        raise Failure(f"{name} was to succeed {old}, which was not touched. It did not join, and is deleted.\n{said}")

    async def _remove(self, server: Json) -> None:
        name = server["name"]

        def emptying(picture: Picture, _: Wanted, done: set[Action]) -> list[Action]:
            node = known(picture.nodes).get(name)
            return plan.empty(node, done) if node else []

        async with steps.back_in_service_on_failure(self.cluster, name):
            await self.cluster.converge(emptying, advice="Its server stays.")
            self.cluster.say(f"deleting the server {name}")
            await in_thread(self.servers.delete, server)
        await self.cluster.do(Action("delete node", name))


def _with_nodes(picture: Picture) -> Picture:
    known(picture.nodes)
    known(picture.volumes)
    return picture


def _back_in_service(picture: Picture, wanted: Wanted, done: set[Action]) -> list[Action]:
    """An edit that was undone may have left a node drained."""
    own = (node for node in known(picture.nodes).values() if node.is_autoscaled and not node.is_rebooting)
    drained = (node for node in own if node.is_cordoned_by_keelyard)
    return [action for node in drained for action in plan.return_to_service(node) if action not in done]


async def wait_for_minimum(cluster: Applier, groups: Sequence[Group]) -> None:
    api, reasons = cluster.api, list[str]()
    async for _ in Poll(_JOIN_SECONDS, pause=2):
        ready = [name for name, node in known_or((await observe(api)).nodes, {}).items() if node.is_ready]
        if not (short := [one for one in groups if sum(name.startswith(one.name) for name in ready) < one.min]):
            return
        cluster.say(f"waiting for the pool {short[0].pool_name} to have its `min`")
        report = known_or(await reports.of_joiner(api), JoinersReport())
        said = {**known_or(await reports.of_autoscaler(api), {}), **report.failures}
        if reasons := [text for name, text in said.items() if text and any(name.startswith(g.name) for g in short)]:
            break
    found = f"The pool {short[0].pool_name} has fewer Ready nodes in {short[0].location} than its `min` asks for."
    remedy = "`keelyard status` says more. Fix that or lower `min`, and run pulumi up again."
    raise Failure("\n".join([found, *reasons[:1], remedy]))
