"""The way to a live cluster: scripts over SSH, and kubectl on the first control plane that answers."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..membership.api import Answer
from ..ssh import client, script
from ..ssh.client import Host, Say

_ADVICE = "No control plane could be reached. Check that they run, and that this computer may reach them."


def scripts(*names: str) -> list[str]:
    return [f"{name}.sh" if "/scripts/" in name else f"kubeadm/scripts/{name}.sh" for name in names]


@dataclass(frozen=True)
class Shell:
    """Runs scripts whose data is known, and returns what they wrote to descriptor 3."""

    step: str
    say: Say
    patience: float = 20

    async def run(
        self, hosts: list[Host], files: list[str], data: Mapping[str, script.Value], seconds: int, advice: str = ""
    ) -> tuple[Host, str]:
        text = script.render([script.PRELUDE, *files], {**data, "STEP": self.step, "PROGRESS": True})
        command = f"timeout -k 10 {seconds} bash -s"
        return await client.run_as_root(
            hosts, command, text, self.say, patience=self.patience, advice=advice, shared=True
        )

    async def on(self, host: Host, *files: str, seconds: int = 900, **data: script.Value) -> str:
        return (await self.run([host], scripts(*files), {"NODE": host.alias, **data}, seconds))[1]


@dataclass(frozen=True)
class ApiOverSsh:
    url: str
    hosts: list[Host]  # all steps share the list, which keeps the one that last answered in front
    shell: Shell
    data: Mapping[str, script.Value]

    async def run(self, *files: str, seconds: int = 300, **data: script.Value) -> tuple[Host, str]:
        everything = {**self.data, **data, "ENDPOINT": self.url}
        host, said = await self.shell.run([*self.hosts], scripts("lib/api", *files), everything, seconds, _ADVICE)
        self.hosts.sort(key=lambda other: other != host)
        return host, said

    async def kubectl(self, *words: str, stdin: str = "", seconds: int = 15) -> Answer:
        host, said = await self.run("kubectl", seconds=seconds + 10, WORDS=words, INPUT=stdin, LIMIT=seconds)
        stdout, _, ending = said.rpartition("\n")
        status, _, stderr = ending.partition(" ")
        if status != "0" and words[0] == "get":  # this machine may be what can't reach the API
            self.hosts.sort(key=lambda other: other == host)
        return Answer(status == "0", stdout, stderr.replace("\t", "\n"))

    async def stop_api_server(self, node: str, address: str) -> None:
        await self.run("lib/retire", "stop-api-server", LEAVING_NODE=node, LEAVING_ADDRESS=address)

    async def upgrade_core_addons(self) -> None:
        await self.run("lib/core-addons", "upgrade-core-addons")
