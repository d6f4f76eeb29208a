"""A step is a script with its data. The state keeps only its fingerprint, and the program sends it when it runs."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pulumi import Alias, Input, Output, Resource, ResourceOptions, Stash
from pulumi_command import remote

from ..state.private import value_of, without_dependencies
from . import client, hooks, script
from .client import Say
from .login import Login

Data = Mapping[str, Any]  # script values, or Outputs of them
Decide = Callable[[Say], Awaitable[Data]]
Hold = Callable[[str, Output[str]], Output[str]]  # is given a step's name and mark, and may put the step off

NO_LOGIN = "Check that it runs, and that this computer may reach it. Then run pulumi up again."


@dataclass(frozen=True)
class Step:
    name: str
    scripts: Sequence[str]
    data: Data = field(default_factory=dict)
    triggers: Sequence[Input[str | int]] = ()  # when one changes, the step is new again
    seconds: int = 600
    secret: bool = True  # if so, even its fingerprint is encrypted, as a short secret could be guessed from it

    @property
    def files(self) -> list[str]:
        return [script.PRELUDE, *self.scripts]

    @property
    def bash(self) -> str:
        return f"timeout -k 10 {self.seconds} bash"

    def given(self, **more: Any) -> "Step":
        return replace(self, data={**self.data, **more})

    def once_known(self, use: Callable[[Data], str]) -> Output[str]:
        """Only what is still unknown is awaited, as the SDK makes a costly Output of every value that it is shown."""
        pending = {
            name: value
            for name, value in self.data.items()
            if any(isinstance(part, Output) for part in (value if isinstance(value, list | tuple) else [value]))
        }
        result = Output.from_input(pending).apply(lambda known: use({**self.data, **known, "STEP": self.name}))
        return Output.secret(result) if self.secret else result

    def fingerprint(self) -> Output[str]:
        marked = self.given(TRIGGERS=list(self.triggers))
        return without_dependencies(marked.once_known(lambda data: script.fingerprint(self.files, data)))

    async def text(self) -> str:
        return await value_of(self.once_known(lambda data: script.render(self.files, {**data, "PROGRESS": True})))

    async def run(self, login: Login, say: Say, *others: Login, patience: int = 180, advice: str = NO_LOGIN) -> str:
        """Runs it now, under the first login that works, and returns what it wrote to descriptor 3."""
        hosts, text = [await one.host_to_dial() for one in (login, *others)], await self.text()
        return (await client.run_as_root(hosts, f"{self.bash} -s", text, say, patience=patience, advice=advice))[1]


def at_once(name: str, mark: Output[str]) -> Output[str]:
    return mark


def run_on(
    login: Login,
    *steps: Step,
    parent: Resource,
    after: Sequence[Resource] = (),
    hold: Hold = at_once,
    decide: Decide | None = None,
) -> Stash:
    """Runs the steps side by side: at first, and after each change to their code, data or triggers.

    :param decide: Runs first, and returns more data for the scripts.
    """

    async def work(say: Say) -> None:
        if not await value_of(mark):  # put off before it has ever run
            return
        more = await decide(say) if decide else {}
        runs = (step.given(**more).run(login, say) for step in steps)
        for outcome in await asyncio.gather(*runs, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome

    name = f"{login.alias}-{steps[0].name}"
    mark = hold(name, Output.concat(*(step.fingerprint() for step in steps)))
    return hooks.task(name, mark, work, parent, after)


def command_on(
    login: Login,
    step: Step,
    *,
    parent: Resource,
    after: Sequence[Resource] = (),
    subject: str | None = None,
    decide: Decide | None = None,
    on_edit: bool = False,
    hold: Hold = at_once,
    released_as: str = "",
) -> remote.Command:
    """Runs the step from a Command, once for each value of its triggers. A hook first puts the script on the machine.

    :param subject: What it is named after. By default that is the machine.
    :param decide: Runs first, and returns more data for the script.
    :param on_edit: If so, it doesn't run at first, but after each change to its code or data.
    """
    prefix, path = subject or login.alias, f"/run/keelyard-{step.name}.sh"

    async def send(say: Say) -> None:
        text = 'rm -f "$0"\n' + await step.given(**(await decide(say) if decide else {})).text()
        hosts = [await login.host_to_dial()]
        await client.run_as_root(hosts, f"sh -c 'umask 077; cat >{path}'", text, say, patience=180, advice=NO_LOGIN)

    def command(user: str) -> str:
        return client.with_sudo(user, f"{step.bash} {path}")

    line = command(login.user) if isinstance(login.user, str) else Output.concat(login.user).apply(command)
    return remote.Command(
        f"{prefix}-{step.name}",
        connection=login.connection(),
        create=None if on_edit else line,
        update=line if on_edit else None,
        stdin=hold(f"{prefix}-{step.name}", step.fingerprint()) if on_edit else None,
        triggers=list(step.triggers),
        logging=remote.Logging.STDOUT,
        add_previous_output_in_env=False,
        opts=ResourceOptions(
            parent=parent,
            depends_on=list(after),
            aliases=[Alias(f"{prefix}-{released_as}")] if released_as else None,
            ignore_changes=None if on_edit else ["connection", "create", "stdin", "logging"],
            hooks=hooks.before(f"{prefix}-{step.name}", send, create=not on_edit, update=on_edit),
        ),
    )
