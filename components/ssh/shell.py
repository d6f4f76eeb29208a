"""The one way to run a script on a machine now."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from . import client, script
from .client import Say, SshHost


def _say_nothing(phase: str) -> None:
    pass


def bash(seconds: int) -> str:
    """Returns the command that starts bash under a time limit."""
    return f"timeout -k 10 {seconds} bash"


def text_of(step: str, files: Sequence[str], data: Mapping[str, script.Value]) -> str:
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
    say: Say = _say_nothing
    patience: float = 20
    shared: bool = True

    async def run(
        self,
        hosts: Sequence[SshHost],
        files: Sequence[str],
        data: Mapping[str, script.Value],
        seconds: int,
        advice: str = "",
    ) -> tuple[SshHost, str]:
        """Runs the files as one script on the first host that answers, and returns that host too."""
        command, text = f"{bash(seconds)} -s", text_of(self.step, files, data)
        return await client.run_as_root(
            hosts, command, text, self.say, patience=self.patience, advice=advice, shared=self.shared
        )

    async def on(self, host: SshHost, *files: str, seconds: int = 900, **data: script.Value) -> str:
        _, output = await self.run([host], files, {"NODE": host.alias, **data}, seconds)
        return output
