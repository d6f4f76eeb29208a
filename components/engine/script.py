"""A script whose data may be Outputs. The state keeps only its fingerprint, and the program sends it when it runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pulumi import Input, Output

from ..ssh import script, shell
from ..ssh.client import Say
from ..ssh.shell import Shell
from .login import Login
from .private import value_of, without_dependencies

Data = Mapping[str, Any]  # script values, or Outputs of them
NO_LOGIN = "Check that it runs, and that this computer may reach it. Then run pulumi up again."


def _has_output(value: object) -> bool:
    parts = value if isinstance(value, list | tuple) else [value]
    return any(isinstance(part, Output) for part in parts)


@dataclass(frozen=True)
class Script:
    """Shell files and their data.

    :param name: Names its log on the machine.
    :param triggers: Values that the script doesn't read. It runs again when one changes.
    :param secret: Whether even its fingerprint is encrypted, as a short secret could be guessed from it.
    """

    name: str
    files: Sequence[str]
    data: Data = field(default_factory=dict)
    triggers: Sequence[Input[str | int]] = ()
    seconds: int = 600
    secret: bool = True

    def given(self, **more: Any) -> "Script":
        return replace(self, data={**self.data, **more})

    def once_known(self, use: Callable[[Data], Any]) -> Output[Any]:
        """Calls `use` with plain data. Only Outputs are awaited, as the SDK makes a costly one of all that it sees."""
        pending = {name: value for name, value in self.data.items() if _has_output(value)}
        result = Output.from_input(pending).apply(lambda known: use({**self.data, **known, "STEP": self.name}))
        return Output.secret(result) if self.secret else result

    def fingerprint(self) -> Output[str]:
        files, marked = [script.PRELUDE, *self.files], self.given(TRIGGERS=list(self.triggers))
        return without_dependencies(marked.once_known(lambda data: script.fingerprint(files, data)))

    async def text(self) -> str:
        return shell.text_of(self.name, self.files, await self._known())

    async def run(self, login: Login, say: Say, *others: Login, patience: int = 180, advice: str = NO_LOGIN) -> str:
        """Runs it now, under the first login that works, and returns what it wrote to descriptor 3."""
        hosts = [await one.host_to_dial() for one in (login, *others)]
        runner = Shell(self.name, say, patience, shared=False)
        _, output = await runner.run(hosts, self.files, await self._known(), self.seconds, advice)
        return output

    async def _known(self) -> Data:
        known: Data = await value_of(self.once_known(dict))
        return known
