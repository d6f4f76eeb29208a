"""Finds the machines that are down, so that they block no edit.

Their steps keep their old inputs. Pulumi then sees nothing to do there, and sees the change once the machine is back.
"""

import asyncio
from typing import Any

from pulumi import Output, log, runtime

from ..history.record import Record
from ..live.access import Access
from ..live.health import survey
from ..live.membership.api import is_silent
from ..live.membership.observe import observe
from ..live.membership.picture import Picture, Unknown
from ..poll import now
from ..ssh.shell import Shell
from .private import without_dependencies
from .step import IfDown, Target

_SHELL = Shell("look", patience=0)
_SKIPS = "so this run skips it. It stays behind until a `pulumi up` reaches it."


def _seconds() -> float:
    return survey.PREVIEW_SECONDS if runtime.is_dry_run() else 30


class Behind:
    """Decides which machines to skip. It looks only at those with a step to run, so an idle `up` asks nothing.

    :param restores: Whether this run restores a snapshot. There may then be no cluster to ask, so SSH alone decides.
    """

    def __init__(self, last: Record, *, restores: bool) -> None:
        self._last, self._restores = last, restores
        self._picture: asyncio.Future[Picture | Unknown] | None = None
        self._nodes_down: dict[str, asyncio.Future[bool]] = {}
        self._choices: list[Output[Any]] = []

    def may_skip(self, machine: Target, if_down: IfDown) -> bool:
        access = self._last.access
        if not access or if_down is IfDown.FAIL:
            return False
        return machine.name in (access.workers if if_down is IfDown.SKIP_WORKER else access.machines)

    def unless_down(self, machine: Target, if_down: IfDown, old: Any, new: Any) -> Output[Any]:
        """Returns the new value, or the old one while the machine is down."""
        access = self._last.access
        assert access

        async def choose(known: list[Any]) -> Any:
            machine_id, wanted = known
            if wanted == old:
                return wanted
            if machine.name in access.nodes:
                is_down = await self._is_node_down(access, machine.name, machine_id)
            else:  # the inputs of a gateway's steps start with its id
                is_down = old.startswith(f"{machine_id} ") and await _is_gateway_down(access, machine.name, if_down)
            return old if is_down else wanted

        choice: Output[Any] = Output.all(without_dependencies(Output.from_input(machine.id)), new).apply(choose)
        self._choices.append(choice)
        return choice

    def skipped(self) -> Output[list[str]]:
        def names(_: object) -> list[str]:
            return [node for node, is_down in self._nodes_down.items() if is_down.result()]

        return Output.unsecret(without_dependencies(Output.all(*self._choices).apply(names)))

    async def _is_node_down(self, access: Access, node: str, machine_id: str) -> bool:
        if self._last.joined.get(node) != machine_id:  # a machine that was recreated is not down, but starting
            return False
        if node not in self._nodes_down:
            self._nodes_down[node] = asyncio.ensure_future(self._look_at(access, node))
        return await self._nodes_down[node]

    async def _look_at(self, access: Access, node: str) -> bool:
        """Tells whether both the cluster and SSH say that it is down. The edit may fix a node that is only NotReady."""
        deadline = now() + _seconds()
        if not self._restores:
            self._picture = self._picture or asyncio.ensure_future(access.api(_SHELL).ask(observe, _seconds()))
            picture = await self._picture
            nodes = picture if isinstance(picture, Unknown) else picture.nodes
            if isinstance(nodes, Unknown) or node not in nodes or nodes[node].is_ready:
                return False
        if not await is_silent(_SHELL, access.host(node), deadline):
            return False
        found = "doesn't answer SSH" if self._restores else "is NotReady and doesn't answer SSH"
        log.warn(f"{node} {found}, {_SKIPS}")
        return True


async def _is_gateway_down(access: Access, name: str, if_down: IfDown) -> bool:
    deadline = now() + _seconds()
    silent = await asyncio.gather(*(is_silent(_SHELL, access.host(gateway), deadline) for gateway in access.others))
    if not silent[access.others.index(name)] or (if_down is IfDown.SKIP_ONE_OF_TWO and all(silent)):
        return False
    log.warn(f"{name} doesn't answer SSH, {_SKIPS}")
    return True
