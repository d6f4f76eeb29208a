"""Makes the resource of every step. No other code does."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pulumi import Alias, CustomResource, Output, Resource, ResourceHookBinding, ResourceOptions, Stash, runtime
from pulumi_command import local, remote

from ..history.saved import Saved
from ..ssh import client, shell
from ..ssh.client import Say
from ..ssh.script import PRELUDE, render, shared
from . import hooks
from .behind import Behind
from .login import known_hosts, ssh_config, with_jumps
from .private import value_of
from .step import NO_LOGIN, Call, Command, Note, Relay, Script, Step, Target, Work


class Steps:
    """The steps of one cluster in one run.

    :param cluster: Its name in the stack file.
    """

    def __init__(self, cluster: str, saved: Saved, behind: Behind) -> None:
        self._cluster, self._saved, self._behind = cluster, saved, behind
        self._resources: dict[str, CustomResource] = {}
        self._put_off: dict[str, Output[bool]] = {}
        self._gates: list[Work] = []
        # By node, a value for each of its verified steps. One changes when its step runs.
        self.changes: dict[str, list[Output[str]]] = defaultdict(list)

    def declare(
        self,
        step: Step,
        parent: Resource,
        on: Target | None = None,
        after: Sequence[Resource] | Output[Sequence[Resource]] = (),
    ) -> CustomResource:
        subject = step.subject or (on.name if on else self._cluster)
        name = f"{subject}-{step.name}"
        options = ResourceOptions(
            parent=step.parent or parent,
            depends_on=after if isinstance(after, Output) else list(after),
            aliases=[Alias(f"{subject}-{step.released_as}")] if step.released_as else None,
        )
        resource: CustomResource
        match step.action:
            case Call() as call:
                resource = self._call(name, step, call, on, options)
            case Command() as command:
                resource = self._command(name, step, command, on, options)
            case Relay() as relay:
                resource = _relay(name, step, relay, options)
            case Note(value):
                resource = Stash(name, input=value, opts=options)
        if step.is_verified and on:
            self.changes[on.name].append(_what_changes(resource, step))
        self._resources[name] = resource
        return resource

    def resource(self, name: str) -> CustomResource:
        """Returns the resource of a step that is declared already."""
        return self._resources[name]

    def before_each(self, gate: Work) -> None:
        """Has the work of every step wait for the gate."""
        self._gates.append(gate)

    def hook(self, name: str, work: Work, *, create: bool = True, update: bool = True) -> ResourceHookBinding:
        """Binds work to the resource of that name, behind the gates."""

        async def gated(say: Say) -> None:
            for gate in self._gates:
                await gate(say)
            await work(say)

        return hooks.before(name, gated, create=create, update=update)

    async def is_put_off(self, name: str) -> bool:
        """Tells a hook whether this run skips that step, as its machine is down."""
        return name in self._put_off and await value_of(self._put_off[name])

    def skipped_nodes(self) -> Output[list[str]]:
        """Returns the nodes that are down and have a step to run, among the steps that are declared by now."""
        return self._behind.skipped()

    def _inputs(self, name: str, step: Step, on: Target | None, wanted: Output[str]) -> Output[str]:
        """Returns the inputs to save. While the machine is down they stay as they were, so the step doesn't run."""
        if not on or not self._behind.may_skip(on, step.if_down):
            return wanted
        # Release 1 had Commands for today's Calls. Their whole scripts, secrets too, must not become a Stash's input.
        old = self._saved.stashed(name) if isinstance(step.action, Call) else self._saved.mark(name)
        inputs = self._behind.unless_down(on, step.if_down, old or "", wanted)
        self._put_off[name] = Output.all(wanted, inputs).apply(lambda both: bool(both[0] != both[1]))
        return inputs

    def _triggers(self, name: str, step: Step, on: Target | None, wanted: Sequence[Any]) -> list[Any]:
        """Does for a Command's triggers what `_inputs` does. An Output among them stands for the machine itself."""
        saved = self._saved.triggers(name) if on and self._behind.may_skip(on, step.if_down) else []
        if not on or len(saved) != len(wanted):
            return list(wanted)
        return [
            new if isinstance(new, Output) or new == old else self._behind.unless_down(on, step.if_down, old, new)
            for old, new in zip(saved, wanted, strict=True)
        ]

    def _call(self, name: str, step: Step, call: Call, on: Target | None, options: ResourceOptions) -> Stash:
        inputs = self._inputs(name, step, on, Output.from_input(call.inputs))
        has_run = False

        async def work(say: Say) -> None:
            nonlocal has_run
            if not await self.is_put_off(name):  # one that has never run is made even so, with empty inputs
                await call.work(say)
                has_run = True

        def stop_before_deletes(known: list[Any]) -> None:
            """With --continue-on-error or --target, Pulumi may skip a step and still delete what it was to empty.

            Only a program that fails stops that (pulumi/pulumi: pkg/resource/deploy/deployment_executor.go).
            """
            if not has_run and known[0] != self._saved.mark(name):
                remedy = "To destroy or refresh the stack instead, leave out --run-program."
                hooks.stop_run(f"{step.stops_deletes} {remedy}")

        options.hooks = self.hook(name, work)
        stash = Stash(name, input=inputs, opts=options)
        if step.stops_deletes and not runtime.is_dry_run():
            Output.all(inputs, stash.urn).apply(stop_before_deletes, run_with_unknowns=True)
        return stash

    def _command(
        self, name: str, step: Step, command: Command, on: Target | None, options: ResourceOptions
    ) -> remote.Command:
        """A hook puts the script on the machine. The Command runs it, and it deletes itself."""
        login, script, on_edit = command.login, command.script, command.on_edit
        path = f"/run/keelyard-{step.name}.sh"

        async def send(say: Say) -> None:
            more = await command.decide(say) if command.decide else {}
            text = 'rm -f "$0"\n' + await script.given(**more).text()
            hosts, store = [await login.host_to_dial()], f"sh -c 'umask 077; cat >{path}'"
            await shell.Shell(step.name, say, patience=180, shared=False).send(hosts, store, text, NO_LOGIN)

        def start_as(user: str) -> str:
            return client.with_sudo(user, f"{shell.bash(script.seconds)} {path}")

        line = start_as(login.user) if isinstance(login.user, str) else Output.concat(login.user).apply(start_as)
        options.hooks = self.hook(name, send, create=not on_edit, update=on_edit)
        if not on_edit:
            options.ignore_changes = ["connection", "create", "stdin", "logging"]
        return remote.Command(
            name,
            connection=login.connection(),
            create=None if on_edit else line,
            update=line if on_edit else None,
            stdin=self._inputs(name, step, on, script.fingerprint()) if on_edit else None,
            triggers=self._triggers(name, step, on, script.triggers),
            logging=remote.Logging.STDOUT,
            add_previous_output_in_env=False,
            opts=options,
        )


def _relay(name: str, step: Step, relay: Relay, options: ResourceOptions) -> local.Command:
    options.additional_secret_outputs = ["stdout", "stderr"]
    options.delete_before_replace = relay.on_delete  # or the old step would undo the new one
    if not relay.on_delete:
        options.ignore_changes = ["connection", "create", "stdin"]
    return local.Command(
        name,
        stdin=_relay_text(step.name, relay),
        create=None if relay.on_delete else "exec bash -s",
        delete="exec bash -s" if relay.on_delete else None,
        triggers=list(relay.script.triggers),
        logging=local.Logging.STDERR if relay.on_delete else local.Logging.NONE,
        add_previous_output_in_env=False,
        opts=options,
    )


def _what_changes(resource: CustomResource, step: Step) -> Output[str]:
    """Returns a value that is new whenever the step has run."""
    if isinstance(resource, Stash):
        return resource.input
    if isinstance(resource, remote.Command) and isinstance(step.action, Command) and step.action.on_edit:
        return resource.stdin.apply(str)
    return resource.id


def output_of(first_login: CustomResource) -> Output[str]:
    """Returns what a `Relay` printed."""
    assert isinstance(first_login, local.Command)
    return first_login.stdout


def _relay_text(step: str, relay: Relay) -> Output[str]:
    """Renders what bash is fed on this computer: relay.sh, with the logins and the script as its data."""
    logins, payload = relay.logins, relay.script
    files = [PRELUDE, *payload.files] if relay.as_root else payload.files

    def start_shell(user: str) -> str:
        if relay.as_root:
            return client.with_sudo(user, client.marked(f"{shell.bash(payload.seconds)} -s"))
        return client.marked("sh -s")

    data = {
        "ALIASES": [login.alias for login in logins],
        "USERS": [login.user for login in logins],
        "SHELLS": [Output.concat(login.user).apply(start_shell) for login in logins],
        "KEYS": Output.all(*(hop.private_key for hop in with_jumps(logins))).apply(lambda keys: sorted(set(keys))),
        "SSH_CONFIG": ssh_config(logins),
        "SSH_OPTIONS": client.OPTIONS,
        "KNOWN_HOSTS": known_hosts(logins),
        "PAYLOAD": payload.once_known(lambda known: render(files, known)),
        "START": client.START,
        "PATIENCE": relay.patience,
        "ADVICE": relay.advice,
        "MAY_BE_GONE": relay.on_delete,
        "GONE_IF": relay.gone_if,
    }
    return Script(step, (), data).once_known(lambda known: render(shared("relay"), known))
