"""Asks the live cluster for its nodes. No stack file names those of other stacks, or those that are leaving."""

import asyncio
from functools import partial

from ...engine.login import Login
from ...engine.private import value_of
from ...engine.site import Request
from ...live.membership.api import ApiOverSsh, is_silent
from ...live.membership.observe import listed
from ...live.membership.picture import Unknown
from ...poll import now
from ...ssh.shell import Shell
from ..joining.parent import Parent
from .peers import Peer, peer_of_node

_SHELL = Shell("look", patience=2)  # a jump host drops some of many logins at once
_SECONDS = 30


class Members:
    """Asks each question at most once in a run, and only when a step needs the answer."""

    def __init__(self, request: Request, parent: Parent | None, founding_site: str) -> None:
        self._request = request
        self._parent = parent
        self.founding_site = founding_site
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
        return await is_silent(_SHELL, host, now() + _SECONDS)

    async def _api(self) -> ApiOverSsh | None:
        if parent := self._parent:
            identity = await value_of(parent.identity)
            operator = identity.operator_kubeconfig(parent.name, parent.endpoint.url)
            hosts = [await login.host_to_dial() for login in parent.logins]
            return ApiOverSsh(parent.endpoint.url, hosts, _SHELL, {"OPERATOR": operator})
        last = self._request.last
        return last.access.api(_SHELL) if last.access and last.nodes else None

    async def _list(self) -> list[Peer] | Unknown:
        api = await self._api()
        if not api:
            return []
        read = partial(peer_of_node, founding_site=self.founding_site)
        return await api.ask(lambda cluster: listed(cluster, read, "nodes"), _SECONDS)
