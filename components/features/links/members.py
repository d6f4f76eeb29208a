"""Asks the live cluster for its nodes. No stack file names those of other stacks, or those that are leaving."""

import asyncio
from functools import partial

from ...engine.login import Login
from ...engine.private import value_of
from ...engine.site import Request
from ...live.health import survey
from ...live.membership.api import ApiOverSsh
from ...live.membership.observe import by, listed
from ...live.membership.picture import Unknown
from ...ssh.shell import Shell
from ..joining.parent import Parent
from .peers import Peer, peer_of_node

_SHELL = Shell("look", patience=2)  # a jump host drops some of many logins at once


def _deadline() -> float:
    return asyncio.get_running_loop().time() + 30


class Members:
    """Asks each question at most once in a run, and only when a step needs the answer."""

    def __init__(self, request: Request, parent: Parent | None, founding_site: str) -> None:
        self._request, self._parent, self.founding_site = request, parent, founding_site
        self._nodes: asyncio.Future[list[Peer] | Unknown] | None = None
        self._logins: dict[str, asyncio.Future[bool]] = {}

    async def listed(self) -> list[Peer] | Unknown:
        self._nodes = self._nodes or asyncio.ensure_future(self._list())
        return await self._nodes

    async def is_silent(self, login: Login) -> bool:
        """Tells whether a host fails to answer SSH."""
        if login.alias not in self._logins:
            self._logins[login.alias] = asyncio.ensure_future(self._is_silent(login))
        return await self._logins[login.alias]

    async def _is_silent(self, login: Login) -> bool:
        host = await login.host_to_dial()
        return isinstance(await by(_deadline(), _SHELL.on(host, seconds=10)), Unknown)

    async def _api(self) -> ApiOverSsh | None:
        if parent := self._parent:
            identity = await value_of(parent.identity)
            operator = identity.operator_kubeconfig(parent.name, parent.endpoint.url)
            hosts = [await login.host_to_dial() for login in parent.logins]
            return ApiOverSsh(parent.endpoint.url, hosts, _SHELL, {"OPERATOR": operator})
        last = self._request.edit.last
        return last.access.api(_SHELL) if last.access and last.nodes else None

    async def _list(self) -> list[Peer] | Unknown:
        api = await self._api()
        if not api:
            return []
        deadline = _deadline()
        await survey.put_a_live_one_first(api, deadline)
        return await by(deadline, listed(api, partial(peer_of_node, founding_site=self.founding_site), "nodes"))
