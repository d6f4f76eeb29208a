"""The commands that give access. Each returns its exit status, and its docstring is its help."""

import asyncio
import subprocess
from collections.abc import Sequence

from ..failure import Failure
from ..live.access import Access
from ..ssh import client
from ..ssh.shell import Shell


def named(access: Access, typed: str, names: Sequence[str]) -> str:
    """Finds the name that was typed, with or without the cluster's name in front."""
    name = typed.strip().lower()
    for candidate in (name, f"{access.name}-{name}"):
        if candidate in names:
            return candidate
    raise Failure(f"{typed!r} is not one of {', '.join(names)}.")


def kubeconfig(access: Access, user: str | None) -> int:
    if not access.kubeconfig:
        raise Failure(f"{access.name} has joined another stack's cluster. Ask that stack, with --stack.")
    if user is not None and not access.users:
        raise Failure(f"{access.name} has no users. Add {user!r} to `keelyard:users`, and run pulumi up.")
    print(access.kubeconfig if user is None else access.users[named(access, user, [*access.users])], end="")
    return 0


def _with_ssh(access: Access, typed: str) -> str:
    if (name := named(access, typed, [*access.logins, *access.talos])) in access.talos:
        login = f"(umask 077; keelyard talosconfig {name} >talosconfig)"
        remedy = f"Run `{login}`, and then `talosctl --talosconfig talosconfig logs kubelet`, or `dmesg`"
        raise Failure(f"{name} runs Talos, which has no SSH and no shell. {remedy}.")
    return name


def ssh(access: Access, node: str, command: Sequence[str]) -> int:
    host = access.host(_with_ssh(access, node))
    words = ["ssh", "-F", str(client.config_file(host)), "--", host.alias, *command]
    return subprocess.run(words, check=False).returncode


def logs(access: Access, node: str) -> int:
    name = _with_ssh(access, node)
    shell = Shell("logs", print, patience=0, shared=False)
    print(asyncio.run(shell.look(access.host(name), "cli/logs.sh", access.basics(name))), end="")
    return 0
