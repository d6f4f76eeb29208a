"""Runs kubectl and scripts on the first control plane that answers."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..ssh import script
from ..ssh.client import Host
from ..ssh.shell import Shell
from .membership.api import Answer

_scripts = script.files_in("kubeadm/scripts")
_ADVICE = "No control plane could be reached. Check that they run, and that this computer may reach them."


@dataclass(frozen=True)
class ApiOverSsh:
    url: str
    hosts: list[Host]  # all steps share the list, which keeps the one that last answered in front
    shell: Shell
    data: Mapping[str, script.Value]

    async def run(self, *files: str, seconds: int = 300, **data: script.Value) -> tuple[Host, str]:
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
