"""Reaches the live cluster, through the first control plane that answers SSH."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ...ssh import script
from ...ssh.client import SshHost
from ...ssh.shell import Shell

_PKI = "/etc/kubernetes/pki/etcd"
_ETCDCTL = (
    f"etcdctl --cacert={_PKI}/ca.crt --cert={_PKI}/healthcheck-client.crt --key={_PKI}/healthcheck-client.key "
    "--dial-timeout=2s --command-timeout=4s"
)


class Answer(NamedTuple):
    succeeded: bool
    stdout: str
    stderr: str

    @property
    def reason(self) -> str:
        return self.stderr.strip().rpartition("\n")[2][:300] or "no answer in time"


class Api(Protocol):
    """Each call runs on a control plane."""

    @property
    def url(self) -> str: ...

    async def kubectl(self, *words: str, stdin: str = "", seconds: int = 15) -> Answer: ...

    async def stop_api_server(self, node: str, address: str) -> None: ...

    async def upgrade_core_addons(self) -> None: ...


async def etcdctl(api: Api, node: str, *words: str) -> Answer:
    """In that node's etcd pod. It goes through the API, so it works from a control plane that is not yet a member."""
    return await api.kubectl("exec", "-n", "kube-system", f"etcd-{node}", "--", *_ETCDCTL.split(), *words, seconds=25)


_scripts = script.files_in("kubeadm/scripts")
_ADVICE = "No control plane could be reached. Check that they run, and that this computer may reach them."


@dataclass(frozen=True)
class ApiOverSsh:
    url: str
    hosts: list[SshHost]  # all steps share the list, which keeps the one that last answered in front
    shell: Shell
    data: Mapping[str, script.Value]

    async def run(self, *files: str, seconds: int = 300, **data: script.Value) -> tuple[SshHost, str]:
        everything = {**self.data, **data, "ENDPOINT": self.url}
        host, said = await self.shell.run([*self.hosts], [*_scripts("lib/api"), *files], everything, seconds, _ADVICE)
        self.hosts.sort(key=lambda other: other != host)
        return host, said

    async def kubectl(self, *words: str, stdin: str = "", seconds: int = 15) -> Answer:
        host, said = await self.run(*_scripts("kubectl"), seconds=seconds + 10, WORDS=words, INPUT=stdin, LIMIT=seconds)
        stdout, _, ending = said.rpartition("\n")
        status, _, stderr = ending.partition(" ")
        if status != "0" and words[0] == "get":  # this machine may be what can't reach the API
            self.hosts.sort(key=lambda other: other == host)
        return Answer(status == "0", stdout, stderr.replace("\t", "\n"))

    async def stop_api_server(self, node: str, address: str) -> None:
        await self.run(*_scripts("lib/retire", "stop-api-server"), LEAVING_NODE=node, LEAVING_ADDRESS=address)

    async def upgrade_core_addons(self) -> None:
        await self.run(*_scripts("lib/core-addons", "upgrade-core-addons"))
