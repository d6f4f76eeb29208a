"""Finds the machines that are down, so that they block no edit.

Their steps keep their old inputs. Pulumi then sees nothing to do there, and sees the change once the machine is back.
"""

import asyncio
from collections.abc import Awaitable, Callable

from pulumi import log, runtime

from ..history.record import Record
from ..live.access import Access
from ..live.health import survey
from ..live.membership.api import is_silent
from ..live.membership.observe import observe
from ..live.membership.picture import Picture, Unknown
from ..poll import now
from ..ssh.shell import Shell
from .step import IfDown

_SHELL = Shell("look", patience=0)
_SKIPS = "so this run skips it. It stays behind until a `pulumi up` reaches it."


def _seconds() -> float:
    return survey.PREVIEW_SECONDS if runtime.is_dry_run() else 30


class Behind:
    """Decides which machines to skip. It looks only at those with a step to run.

    :param access: The logins that the last run left.
    :param asks_cluster: Without it, SSH alone decides. During a restore there may be no cluster to ask.
    """

    def __init__(self, last: Record, access: Access | None, *, asks_cluster: bool) -> None:
        self._last, self._access, self._asks_cluster = last, access, asks_cluster
        self._picture: asyncio.Future[Picture | Unknown] | None = None
        self._nodes_down: dict[str, asyncio.Future[bool]] = {}
        self._other_looks: dict[str, Callable[[], Awaitable[bool]]] = {}

    def look_with(self, node: str, is_silent: Callable[[], Awaitable[bool]]) -> None:
        """Lets a node be skipped that has joined, and that the stack has no login of its own for."""
        self._other_looks[node] = is_silent

    def may_skip(self, machine: str, if_down: IfDown) -> bool:
        if not self._access or if_down is IfDown.FAIL:
            return False
        if machine in self._other_looks:
            return True
        return machine in (self._access.workers if if_down is IfDown.SKIP_WORKER else self._access.machines)

    async def skips(self, machine: str, machine_id: str, if_down: IfDown, saved: str) -> bool:
        """Tells whether to put off a step that is due. `saved` has its last inputs."""
        if not self._access or not self.may_skip(machine, if_down):
            return False
        if machine in self._access.nodes or machine in self._other_looks:
            return await self._is_node_down(self._access, machine, machine_id)
        # The inputs of a gateway's steps start with its id.
        return saved.startswith(f"{machine_id} ") and await _is_gateway_down(self._access, machine, if_down)

    def skipped(self) -> list[str]:
        """Returns the nodes that have been found down so far."""
        return sorted(node for node, look in self._nodes_down.items() if look.done() and look.result())

    async def _is_node_down(self, access: Access, node: str, machine_id: str) -> bool:
        # A machine that was recreated is not down, but starting.
        if node not in self._other_looks and self._last.joined.get(node) != machine_id:
            return False
        if node not in self._nodes_down:
            self._nodes_down[node] = asyncio.ensure_future(self._look_at(access, node))
        return await self._nodes_down[node]

    async def _look_at(self, access: Access, node: str) -> bool:
        """Tells whether both the cluster and SSH say that it is down. The edit may fix a node that is only NotReady."""
        deadline = now() + _seconds()
        if self._asks_cluster:
            self._picture = self._picture or asyncio.ensure_future(access.api(_SHELL).ask(observe, _seconds()))
            picture = await self._picture
            nodes = picture if isinstance(picture, Unknown) else picture.nodes
            if isinstance(nodes, Unknown) or node not in nodes or nodes[node].is_ready:
                return False
        other_look = self._other_looks.get(node)
        if not await (other_look() if other_look else is_silent(_SHELL, access.host(node), deadline)):
            return False
        silence = "doesn't answer" if other_look else "doesn't answer SSH"
        found = f"is NotReady and {silence}" if self._asks_cluster else silence
        log.warn(f"{node} {found}, {_SKIPS}")
        return True


async def _is_gateway_down(access: Access, name: str, if_down: IfDown) -> bool:
    deadline = now() + _seconds()
    silent = await asyncio.gather(*(is_silent(_SHELL, access.host(gateway), deadline) for gateway in access.others))
    if not silent[access.others.index(name)] or (if_down is IfDown.SKIP_ONE_OF_TWO and all(silent)):
        return False
    log.warn(f"{name} doesn't answer SSH, {_SKIPS}")
    return True
