"""The two ways to run a script on a machine. Every Command of a cluster is made here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pulumi import Input, Output, Resource, ResourceOptions
from pulumi_command import local, remote

from . import script
from .login import Login, known_hosts, ssh_config, with_jumps

When = Literal["always", "once", "on-edit", "on-delete"]
Data = Mapping[str, Any]  # script values, or Outputs of them


def _render(files: Sequence[str], data: Data) -> Output[str]:
    """Only what is still unknown is awaited, as the SDK makes a costly Output of every value that it is shown."""
    pending = {
        name: value
        for name, value in data.items()
        if any(isinstance(part, Output) for part in (value if isinstance(value, list | tuple) else [value]))
    }
    return Output.from_input(pending).apply(lambda known: script.render(files, {**data, **known}))


@dataclass(frozen=True)
class Step:
    """A script, and when it runs: `always` is at first and after each edit; a changed trigger makes it new again."""

    name: str
    scripts: Sequence[str]
    data: Data = field(default_factory=dict)
    when: When = "always"
    triggers: Sequence[Input[str | int]] = ()
    seconds: int = 600
    as_root: bool = True
    secret: bool = True  # Pulumi encrypts each secret again at every step of a run, so many nodes feel each byte

    def text(self) -> Output[str]:
        files = ["ssh/scripts/prelude.sh", *self.scripts] if self.as_root else self.scripts
        text = _render(files, {**self.data, "STEP": self.name})
        return Output.secret(text) if self.secret else text

    def shell(self, user: Input[str]) -> Input[str]:
        if not self.as_root:
            return "sh -s"
        bash = f"timeout -k 10 {self.seconds} bash -s"

        def for_user(name: str) -> str:
            return bash if name == "root" else f"sudo -n {bash}"

        return for_user(user) if isinstance(user, str) else Output.concat(user).apply(for_user)

    def arguments(self, command: Input[str]) -> dict[str, Any]:
        verb = {"on-edit": "update", "on-delete": "delete"}.get(self.when, "create")
        return {verb: command, "triggers": list(self.triggers), "add_previous_output_in_env": False}

    def options(self, parent: Resource, after: Sequence[Resource] | Output[Sequence[Resource]]) -> ResourceOptions:
        return ResourceOptions(
            parent=parent,
            depends_on=after if isinstance(after, Output) else list(after),
            delete_before_replace=self.when == "on-delete",  # or the old step would undo the new one
            additional_secret_outputs=["stdout", "stderr"],
            ignore_changes=["connection", "create", "stdin"] if self.when == "once" else None,
        )


def run_on(
    login: Login, step: Step, *, parent: Resource, after: Sequence[Resource] = (), subject: str | None = None
) -> remote.Command:
    """Runs the step on one machine. It is named after its subject, which by default is that machine."""
    return remote.Command(
        f"{subject or login.alias}-{step.name}",
        connection=login.connection(),
        stdin=step.text(),
        logging=remote.Logging.NONE,
        **step.arguments(step.shell(login.user)),
        opts=step.options(parent, after),
    )


def run_on_any(
    logins: Sequence[Login],
    step: Step,
    *,
    subject: str,
    parent: Resource,
    after: Sequence[Resource] | Output[Sequence[Resource]] = (),
    patience: int = 60,
    advice: str = "",
) -> local.Command:
    """Runs the step on the first machine that answers, through this computer's `ssh`.

    A remote Command is tied to one machine, can't outlive it, and can't say why a login failed.
    """
    hops = with_jumps(logins)
    data: dict[str, Any] = {
        "ALIASES": [login.alias for login in logins],
        "USERS": [login.user for login in logins],
        "SHELLS": [step.shell(login.user) for login in logins],
        "KEYS": Output.all(*(hop.private_key for hop in hops)).apply(lambda keys: sorted(set(keys))),
        "SSH_CONFIG": ssh_config(logins),
        "KNOWN_HOSTS": known_hosts(logins),
        "PAYLOAD": step.text(),
        "PATIENCE": patience,
        "ADVICE": advice,
        "STEP": step.name,
        "MAY_BE_GONE": step.when == "on-delete",
    }
    stdin: Output[str] = Output.secret(_render(["ssh/scripts/relay.sh"], data))
    return local.Command(
        f"{subject}-{step.name}",
        stdin=stdin,
        logging=local.Logging.STDERR if step.when == "on-delete" else local.Logging.NONE,
        **step.arguments("exec bash -s"),
        opts=step.options(parent, after),
    )
