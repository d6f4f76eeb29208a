"""Reaches the live cluster, through the first control plane that answers SSH."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

from ...failure import Failure
from ...poll import now
from ...ssh import script
from ...ssh.client import SshHost
from ...ssh.shell import Data, Shell
from . import lists
from .actions import Wait
from .picture import Unknown

BURST = 10
LATE = Unknown("It gave no answer in time.")
_HEAD_START = 0.7  # seconds for each hop to the first control plane. It usually answers, and each login costs work
_ADVICE = "No control plane could be reached. Check that they run, and that this computer may reach them."
_scripts = script.files_in("kubeadm/scripts")
_T = TypeVar("_T")
_PKI = "/etc/kubernetes/pki/etcd"
ETCDCTL = (
    f"etcdctl --cacert={_PKI}/ca.crt --cert={_PKI}/healthcheck-client.crt --key={_PKI}/healthcheck-client.key "
    "--dial-timeout=2s --command-timeout=4s"
)
Json = dict[str, Any]


class Answer(NamedTuple):
    succeeded: bool
    stdout: str
    stderr: str
    clock_lead: float = 0  # by how many seconds the control plane's clock is ahead of this computer's

    @property
    def reason(self) -> str:
        return self.stderr.strip().rpartition("\n")[2][:300] or "no answer in time"


class Api(Protocol):
    """Runs each call on a control plane."""

    @property
    def url(self) -> str: ...

    async def kubectl(self, *words: str, stdin: str = "", seconds: int = 15) -> Answer: ...

    async def stop_api_server(self, node: str, address: str) -> None: ...

    async def upgrade_core_addons(self) -> None: ...


def in_bursts(things: Sequence[_T]) -> list[Sequence[_T]]:
    """Splits what one call would name. kubectl sends ten requests at once, and from then on five a second."""
    return [things[start : start + BURST] for start in range(0, len(things), BURST)]


async def etcdctl(api: Api, node: str, *words: str) -> Answer:
    """Runs etcdctl in that node's pod. It uses the API, so it works from a control plane that is not yet a member."""
    return await api.kubectl("exec", "-n", "kube-system", f"etcd-{node}", "--", *ETCDCTL.split(), *words, seconds=25)


async def or_unknown(deadline: float | None, question: Awaitable[_T]) -> _T | Unknown:
    """Returns the answer. With a deadline, a late answer gives `Unknown`, and so does a failed login."""
    if deadline is None:
        return await question
    try:
        async with asyncio.timeout_at(deadline):
            return await question
    except TimeoutError:
        return LATE
    except Failure as failure:
        return Unknown(str(failure))


async def is_silent(shell: Shell, host: SshHost, deadline: float) -> bool:
    return isinstance(await or_unknown(deadline, shell.on(host, seconds=10)), Unknown)


@dataclass(frozen=True)
class ApiOverSsh:
    url: str
    hosts: list[SshHost]  # all steps share the list, which keeps the one that last answered in front
    shell: Shell
    data: Data

    async def run(self, *files: str, seconds: int = 300, **data: script.Value) -> tuple[SshHost, str]:
        everything = {**self.data, **data, "ENDPOINT": self.url}
        host, said = await self.shell.run([*self.hosts], [*_scripts("lib/api"), *files], everything, seconds, _ADVICE)
        self.hosts.sort(key=lambda other: other != host)
        return host, said

    def urls_for(self, words: Sequence[str]) -> list[str]:
        return [self.url + path for path in lists.paths(words)]

    async def kubectl(self, *words: str, stdin: str = "", seconds: int = 15) -> Answer:
        urls = self.urls_for(words)
        call: dict[str, Any] = {"WORDS": words, "INPUT": stdin, "LIMIT": seconds, "URLS": urls}
        if urls:
            call |= lists.for_curl(str(self.data["OPERATOR"]))
        host, said = await self.run(*_scripts("kubectl"), seconds=seconds + 10, **call)
        stdout, _, ending = said.rpartition("\n")
        status, _, rest = ending.partition(" ")
        its_time, _, stderr = rest.partition(" ")
        if status != "0" and words[0] == "get":  # this machine may be what can't reach the API
            self.hosts.sort(key=lambda other: other == host)
        if urls and status == "0":
            stdout = lists.as_one_list(stdout)
        elif urls:
            stdout, stderr = "", lists.refusal(stdout) or stderr
        return Answer(status == "0", stdout, stderr.replace("\t", "\n"), int(its_time) - time.time())

    async def stop_api_server(self, node: str, address: str) -> None:
        await self.run(*_scripts("lib/retire", "stop-api-server"), LEAVING_NODE=node, LEAVING_ADDRESS=address)

    async def upgrade_core_addons(self) -> None:
        await self.run(*_scripts("lib/core-addons", "upgrade-core-addons"))

    async def put_a_live_one_first(self, deadline: float) -> None:
        """Logs in to all control planes at once. Trying them in turn would spend the whole time on a dead one."""

        async def log_in(host: SshHost) -> SshHost:
            await asyncio.sleep(0 if host == self.hosts[0] else _HEAD_START * (2 if host.jump else 1))
            await self.shell.run([host], [], {}, 10)
            return host

        tries = [asyncio.ensure_future(or_unknown(deadline, log_in(host))) for host in self.hosts]
        for attempt in asyncio.as_completed(tries):
            if not isinstance(live := await attempt, Unknown):
                self.hosts.sort(key=lambda other: other != live)
                break
        for other in tries:
            other.cancel()
        await asyncio.gather(*tries, return_exceptions=True)

    async def ask(self, question: Callable[[Api], Awaitable[_T]], seconds: float, to_log_in: float = 0) -> _T | Unknown:
        """Asks through a live control plane. Finding one counts against `seconds`, unless `to_log_in` is set.

        Without that, the question must only look. It goes to the first one at once, and again if that is not live.
        """

        async def answer(deadline: float) -> _T | Unknown:
            try:
                return await or_unknown(deadline, question(self))
            except Wait as wait:
                return Unknown(str(wait))

        if to_log_in:
            await self.put_a_live_one_first(now() + to_log_in)
            return await answer(now() + seconds)
        deadline, first = now() + seconds, self.hosts[:1]
        early = asyncio.ensure_future(answer(deadline))
        try:
            await self.put_a_live_one_first(deadline)
            if early.done() or self.hosts[:1] == first:
                return await early
        finally:
            early.cancel()
        return await answer(deadline)
