"""Replaces the key that each machine admits Keelyard with, and the host keys that the stack has made.

Until the old keys are dropped, every login offers both keys and accepts both host keys. Pulumi's Commands take only one
of each, so they have the new ones, and wait for these steps.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from pulumi import Output, log

from ...engine.login import Login
from ...engine.private import value_of, without_dependencies
from ...engine.site import Hub, Machine
from ...engine.step import Call, IfDown, Script, Step
from ...failure import Failure
from ...history.describe import names
from ...kubeadm.run import Run
from ...live.keys import Key, Phase
from ...ssh import script
from ...ssh.client import Say
from ...ssh.keys import public_half
from ...ssh.shell import Shell
from .phases import Reached

_own = script.files_in("features/rotation/scripts")
_LIBRARIES = [*script.shared("care"), *_own("lib/login-keys")]
_Target = Machine | Hub


class _Keys(NamedTuple):
    """What a run does with one machine's login keys."""

    trusted: list[str]  # private. The first is the one that later steps log in with
    dropped: list[str]  # public
    to_try: list[str]  # private: those of the dropped ones that the machine may have had until now


def nodes(run: Run) -> Sequence[Machine]:
    return run.machines if run.edit.rotations[Key.SSH].generation else ()


def gateways(run: Run) -> Sequence[Hub]:
    others = {login.alias for login in run.site.others if run.edit.rotations[Key.SSH].generation}
    return [hub for hub in run.site.hubs if hub.name in others]


def machines(run: Run) -> list[_Target]:
    return [*nodes(run), *gateways(run)]


def _is_existing_host(machine: _Target) -> bool:
    return isinstance(machine, Machine) and machine.node.host is not None


async def _keys_of(run: Run, machine: _Target) -> _Keys:
    rotation, kept = run.edit.rotations[Key.SSH], await value_of(Output.all(*run.keys.generations))
    goal = rotation.goal
    if not _is_existing_host(machine):
        trusted = [kept[number]["private"] for number in dict.fromkeys([goal.in_use, goal.newest])]
        old = kept[: goal.oldest]
        return _Keys(trusted, [one["public"] for one in old], [one["private"] for one in old[-1:]])
    assert run.config.ssh.private_key
    new = run.config.ssh.private_key.get_secret_value()
    if goal.oldest < rotation.generation:
        return _Keys([new], [], [])
    halves = {public: private for public, private in await value_of(run.keys.of_hosts) if public != public_half(new)}
    return _Keys([new], list(halves), [private for private in halves.values() if private])


def _step(run: Run, machine: _Target, phase: Phase, work: Callable[[Login, _Keys, Say], Awaitable[None]]) -> Step:
    rotation = run.edit.rotations[Key.SSH]

    async def unless_through(say: Say) -> None:
        if rotation.is_unfinished:  # or the machine is new, and has never had an old key
            await work(machine.login, await _keys_of(run, machine), say)

    # A gateway is only skipped if its step's inputs start with its id. `ssh.privateKey` may change during a rotation.
    hosts_key = run.edit.planned.keys[Key.SSH].hosts_key if _is_existing_host(machine) else ""
    inputs = Output.concat(machine.id, f" {rotation.mark(phase)} {hosts_key}".rstrip())
    if_down = machine.if_down if isinstance(machine, Hub) else IfDown.SKIP
    return Step(f"ssh-{phase}", Call(unless_through, without_dependencies(inputs)), if_down)


def trust(run: Run, machine: _Target) -> Step:
    """Admits the new key beside the old one, and logs in with it."""

    async def work(login: Login, keys: _Keys, say: Say) -> None:
        host = await login.host_to_dial()
        data = {
            "NODE": machine.name,
            "NEW_KEYS": [public_half(key) for key in keys.trusted],
            "OLD_KEYS": [public_half(key) for key in host.private_keys],
        }
        await Script("ssh-trust", [*_LIBRARIES, *_own("trust-key")], data).run(login, say)
        if not await Shell("ssh-login").is_admitted(replace(host, only_key=keys.trusted[-1])):
            raise Failure(
                f"{machine.name} refuses the new SSH key, so the old one stays. sshd may read {host.user}'s keys from "
                f"no file that Keelyard may write. Add this one there, and run pulumi up again: {data['NEW_KEYS'][-1]}"
            )

    return _step(run, machine, Phase.TRUST, work)


def switch(run: Run, machine: _Target) -> Step:
    """Installs the new host key, if the stack has made the old one."""

    async def work(login: Login, keys: _Keys, say: Say) -> None:
        if _is_existing_host(machine):
            await login.require_jump_to_admit()  # only now, as the jump host may be a node too
        elif login.spares and login.spares.host_key_name:
            pair = run.keys.host_key(login.spares.host_key_name)
            data = {"NODE": machine.name, "PRIVATE_KEY": pair.private, "PUBLIC_KEY": pair.public}
            await Script("ssh-switch", _own("switch-host-key"), data).run(login, say)

    return _step(run, machine, Phase.SWITCH, work)


def drop(run: Run, machine: _Target) -> Step:
    """Shuts the old keys out, ends their sessions, and sees that they are refused."""

    async def work(login: Login, keys: _Keys, say: Say) -> None:
        if not keys.dropped:
            return
        admins = run.config.ssh.authorized_keys
        data: dict[str, script.Value] = {
            "NODE": machine.name,
            "OLD_KEYS": keys.dropped,
            "ADMIN_KEYS": admins,
            "REVOKES": not _is_existing_host(machine),
        }
        # This login proves the new keys before the old ones go. A shared one may be among the sessions that end.
        host = await login.without_spares().host_to_dial()
        shell = Shell("ssh-drop", say, patience=60, shared=False)
        for line in (await shell.on(host, *_LIBRARIES, *_own("drop-keys"), seconds=300, **data)).splitlines():
            log.warn(f"{machine.name}: {line}")
        for key in keys.to_try:
            if public_half(key) not in admins and await shell.is_admitted(replace(host, only_key=key)):
                raise Failure(
                    f"{machine.name} still admits the old SSH key as {host.user}. sshd must have it from a place that "
                    f"Keelyard may not write. Remove it there, and run pulumi up again: {public_half(key)}"
                )

    return _step(run, machine, Phase.DROP, work)


def _steps(run: Run, phase: Phase) -> dict[str, str]:
    return {f"{machine.name}-ssh-{phase}": machine.name for machine in machines(run)}


TRUSTED, SWITCHED, DROPPED = (Reached(Key.SSH, phase, _steps) for phase in Phase)


def _jump_hosts(run: Run) -> list[str]:
    """Returns the addresses of those that are no nodes."""
    hosts = [machine.node.host for machine in run.machines if machine.node.host]
    return sorted({str(host.jump.address) for host in hosts if host.jump} - {str(host.address) for host in hosts})


def announce(run: Run) -> None:
    """Says what the rotation leaves to the user."""
    rotation, given = run.edit.rotations[Key.SSH], run.config.ssh.private_key
    if not rotation.is_due:
        return
    if run.site.others and rotation.goal.oldest == rotation.generation:
        sentence = "Beware: the servers get new host keys, so a saved knownHosts must be fetched again."
        if run.config.watcher:
            sentence += " The watcher sees nothing until it has a new file from `keelyard watcher`."
        run.say(sentence)
    is_new = given and any(public_half(key) != public_half(given.get_secret_value()) for key in run.last.hosts_keys)
    if is_new and _jump_hosts(run):
        run.say(
            f"Beware: Keelyard changes no key on a jump host. On {names(_jump_hosts(run))}, add the new ssh.privateKey "
            "before this run, and remove the old one after it."
        )
