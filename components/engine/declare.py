"""Makes the resource of every step. No other code does."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pulumi import Alias, CustomResource, Output, Resource, ResourceHookBinding, ResourceOptions, Stash, runtime
from pulumi_command import local, remote

from ..failure import Failure
from ..history import due
from ..history.reading import read_due
from ..history.saved import Saved
from ..ssh import client, shell
from ..ssh.client import Say
from ..ssh.script import PRELUDE, render, shared
from . import hooks
from .inputs import Inputs
from .ledger import Ledger
from .login import known_hosts, private_keys, ssh_config, with_jumps
from .private import without_dependencies
from .records import Written
from .sequence import After, Sequencer, as_depends_on
from .step import NO_LOGIN, Call, Command, Note, Relay, Script, Step, Target, Work


class Steps:
    """The steps of one cluster in one run.

    :param cluster: Its name in the stack file.
    :param planned: The run's first record. No step begins unless that is saved.
    """

    def __init__(self, cluster: str, saved: Saved, inputs: Inputs, ledger: Ledger, planned: Written) -> None:
        self._cluster, self._saved, self._inputs, self.ledger = cluster, saved, inputs, ledger
        self._resources: dict[str, CustomResource] = {}
        self._gates: list[Work] = []
        self._why_forbidden = ""
        self._have_run: set[str] = set()
        self._is_preview = runtime.is_dry_run()
        self._planned = planned.resource
        self.sequencer = Sequencer()
        self._track(planned)
        self._track(ledger.written)
        # By node, a value for each of its verified steps. One changes when its step runs.
        self.changes: dict[str, list[Output[str]]] = defaultdict(list)
        self.due_machines: set[str] = set()  # those with a step that the engine has begun, in a preview too

    def declare(
        self, step: Step, parent: Resource, on: Target | None = None, after: After | Output[Sequence[Resource]] = ()
    ) -> CustomResource:
        subject = step.subject or (on.name if on else self._cluster)
        name = f"{subject}-{step.name}"
        options = ResourceOptions(
            parent=step.parent or parent,
            depends_on=after if isinstance(after, Output) else as_depends_on(after),
            aliases=[Alias(f"{subject}-{step.released_as}")] if step.released_as else None,
        )
        ledger = self.ledger
        if step.has_own_ledger:
            ledger = Ledger(subject, read_due(self._saved, subject), parent)
            self._track(ledger.written)
            ledger.close()
        resource: CustomResource
        given: Any
        match step.action:
            case Call() as call:
                given = self._inputs.of_call(name, step, call, on, ledger)
                options.hooks = self._hook_of_step(name, step, on, call.work, ledger)
                resource = Stash(name, input=given, opts=options)
                kept = resource.input
            case Command() as command:
                resource, given, kept = self._command(name, step, command, on, options)
            case Relay() as relay:
                resource = _relay(name, step, relay, options)
                given, kept = None, output_of(resource)
            case Note(given, marks_progress):
                if marks_progress:
                    options.hooks = hooks.before(name, lambda _: self.sequencer.require_turn(self._resources[name], ()))
                resource = Stash(name, input=given, opts=options)
                kept = resource.input
        self.sequencer.add(resource, name, () if isinstance(after, Output) else after, given, kept)
        if step.stops_deletes and not self._is_preview:
            self._stop_before_deletes(name, step, given, resource)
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

    def forbid(self, why: str) -> None:
        """Has each step fail that is due and needs a machine, in a preview too."""
        self._why_forbidden = why

    def hook(self, name: str, work: Work, *, create: bool = True, update: bool = True) -> ResourceHookBinding:
        """Binds work to a resource of that name that is no step, behind the gates. A preview runs none."""
        return hooks.before(name, self._gated(work), create=create, update=update)

    def is_put_off(self, name: str) -> bool:
        """Tells the hook of a later step whether this run skips that one, as its machine is down."""
        return self._inputs.is_put_off(name)

    def found_down(self) -> list[str]:
        """Tells a hook which nodes the steps before it have skipped."""
        return self._inputs.found_down()

    def skipped_nodes(self) -> Output[list[str]]:
        """Returns the nodes that are down and have a step to run, among the steps that are declared by now."""
        return self._inputs.skipped_nodes()

    def _track(self, record: Written) -> None:
        self.sequencer.add(record.resource, record.name, (), record.value, record.resource.input)

    def _gated(self, work: Work) -> Work:
        async def gated(say: Say) -> None:
            if self._is_preview:
                return
            for gate in self._gates:
                await gate(say)
            await work(say)

        return gated

    def _hook_of_step(
        self, name: str, step: Step, on: Target | None, work: Work, ledger: Ledger, **when: bool
    ) -> ResourceHookBinding:
        async def in_its_turn(say: Say) -> None:
            if self.is_put_off(name):  # one that has never run is made even so, with empty inputs
                return
            if on:
                self.due_machines.add(on.name)
            if self._why_forbidden and step.needs_machines:
                raise Failure(self._why_forbidden)
            records = [self._planned, ledger.written.resource] if ledger.holds(name) else [self._planned]
            await self.sequencer.require_turn(self._resources[name], records)
            await self._gated(work)(say)
            self._have_run.add(name)

        return hooks.before(name, in_its_turn, **when)

    def _stop_before_deletes(self, name: str, step: Step, inputs: Output[str], stash: CustomResource) -> None:
        """With --continue-on-error or --target, Pulumi may skip a step and still delete what it was to empty.

        Only a program that fails stops that (pulumi/pulumi: pkg/resource/deploy/deployment_executor.go).
        """

        def check(known: list[Any]) -> None:
            if name not in self._have_run and known[0] != self._saved.mark(name):
                remedy = "To destroy or refresh the stack instead, leave out --run-program."
                hooks.stop_run(f"{step.stops_deletes} {remedy}")

        Output.all(inputs, stash.urn).apply(check, run_with_unknowns=True)

    def _command(
        self, name: str, step: Step, command: Command, on: Target | None, options: ResourceOptions
    ) -> tuple[remote.Command, Any, Output[Any]]:
        """A hook puts the script on the machine. The Command runs it, and it deletes itself.

        Also returns what makes it run, as it is given and as the engine answers it.
        """
        login, script, on_edit = command.login, command.script, command.on_edit
        path = f"/run/keelyard-{step.name}.sh"

        async def send(say: Say) -> None:
            more = await command.decide(say) if command.decide else {}
            text = 'rm -f "$0"\n' + await script.given(**more).text()
            hosts, store = [await login.host_to_dial()], f"sh -c 'umask 077; cat >{path}'"
            sender = shell.Shell(step.name, say, patience=180, shared=script.may_share_login)
            await sender.send(hosts, store, text, NO_LOGIN)

        def start_as(user: str) -> str:
            return client.with_sudo(user, f"{shell.bash(script.seconds)} {path}")

        line = start_as(login.user) if isinstance(login.user, str) else Output.concat(login.user).apply(start_as)
        options.hooks = self._hook_of_step(name, step, on, send, self.ledger, create=not on_edit, update=on_edit)
        triggers = self._inputs.triggers(name, step, on, script.triggers)
        stdin: Output[str] | None = None
        update: Output[Any] | None = None
        if on_edit:
            # Any new input updates it, so the way to the machine is part of what may be put off.
            wanted = Output.concat(script.fingerprint(), login.fingerprint())
            stdin = self._inputs.of_command(name, step, on, wanted, self.ledger)
            # With nothing to run, the provider doesn't dial.
            update = Output.unsecret(without_dependencies(stdin)).apply(
                lambda _: None if self.is_put_off(name) else line
            )
        else:
            options.ignore_changes = ["connection", "create", "stdin", "logging"]
        resource = remote.Command(
            name,
            connection=login.connection(),
            create=None if on_edit else line,
            update=update,
            stdin=stdin,
            triggers=triggers,
            logging=remote.Logging.STDOUT,
            add_previous_output_in_env=False,
            opts=options,
        )
        return (resource, stdin, resource.stdin) if on_edit else (resource, triggers, resource.triggers)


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
        return resource.stdin.apply(lambda inputs: due.last_run_with(str(inputs)))
    return resource.id


def output_of(first_login: CustomResource) -> Output[str]:
    """Returns what a `Relay` printed."""
    assert isinstance(first_login, local.Command)
    return first_login.stdout


def _relay_text(step: str, relay: Relay) -> Output[str]:
    """Renders what bash is fed on this computer: relay.sh, with the logins and the script as its data."""
    logins, hops, payload = relay.logins, with_jumps(relay.logins), relay.script
    files = [PRELUDE, *payload.files] if relay.as_root else payload.files

    def start_shell(user: str) -> str:
        if relay.as_root:
            return client.with_sudo(user, client.marked(f"{shell.bash(payload.seconds)} -s"))
        return client.marked("sh -s")

    data = {
        "ALIASES": [login.alias for login in logins],
        "USERS": [login.user for login in logins],
        "SHELLS": [Output.concat(login.user).apply(start_shell) for login in logins],
        # With the spares, it works whenever a rotation is cut short, and need not change when that is through.
        "KEYS": private_keys(hops, [hop.spares for hop in hops if hop.spares]),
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
