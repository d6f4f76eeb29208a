"""The one way to run a script on a machine now."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..poll import Poll
from . import client, script
from .client import Say, SshHost, Unreachable

Data = Mapping[str, script.Value]


def bash(seconds: int) -> str:
    """Returns the command that starts bash under a time limit."""
    return f"timeout -k 10 {seconds} bash"


def text_of(step: str, files: Sequence[str], data: Data) -> str:
    """Returns what is sent for a script that reports its phases."""
    return script.render([script.PRELUDE, *files], {**data, "STEP": step, "PROGRESS": True})


@dataclass(frozen=True)
class Shell:
    """Runs scripts, and returns what they wrote to descriptor 3.

    :param step: Names the log on the machine.
    :param say: Is told each phase that a script reports.
    :param patience: For how many seconds to try again while no host answers.
    :param shared: Whether to keep the connection for some seconds, for the next script.
    """

    step: str
    say: Say = lambda phase: None
    patience: float = 20
    shared: bool = True

    async def send(self, hosts: Sequence[SshHost], command: str, stdin: str, advice: str = "") -> tuple[SshHost, str]:
        """Runs a command that is harmless to repeat on the first host that answers. Returns that host too."""
        tries = Poll(self.patience, pause=0.3)
        cuts, shared = 0, self.shared
        async for _ in tries:
            reasons = []
            for host in hosts:
                answer = await client.run_as_root(host, command, stdin, self.say, shared=shared)
                if isinstance(answer, str):
                    return host, answer
                reasons.append(answer.reason)
                if answer.was_cut and cuts < 2:  # as by a failover of the jump host, however long it had run
                    cuts += 1
                    tries.restart()
                # sshd shuts out an address that fails to log in too often.
                tries.pause = 6 if answer.is_refused else min(tries.pause * 1.2, 3)
            shared = False  # ssh hides a jump host's errors while it shares
        raise Unreachable("\n".join([*dict.fromkeys(reasons), advice]).strip())

    async def run(
        self, hosts: Sequence[SshHost], files: Sequence[str], data: Data, seconds: int, advice: str = ""
    ) -> tuple[SshHost, str]:
        """Runs the files as one script, after the prelude."""
        return await self.send(hosts, f"{bash(seconds)} -s", text_of(self.step, files, data), advice)

    async def on(self, host: SshHost, *files: str, seconds: int = 900, **data: script.Value) -> str:
        _, output = await self.run([host], files, {"NODE": host.alias, **data}, seconds)
        return output

    async def is_admitted(self, host: SshHost) -> bool:
        """Tells whether a new login works, or its key is refused. Any other outcome is a failure."""
        text = text_of(self.step, (), {"NODE": host.alias})
        async for _ in Poll(self.patience):
            answer = await client.run_as_root(host, "bash -s", text, self.say, shared=False)
            if isinstance(answer, str) or client.REFUSED in answer.reason:
                return isinstance(answer, str)
            reason = answer.reason
        raise Unreachable(reason)

    async def look(
        self,
        host: SshHost,
        file: str,
        data: Data,
        command: str = "bash -s",
        advice: str = "",
        libraries: Sequence[str] = (),
    ) -> str:
        """Runs a script without the prelude, which would write a log on the machine. Returns what it printed."""
        _, output = await self.send([host], command, script.render([*libraries, file], data), advice)
        return output
