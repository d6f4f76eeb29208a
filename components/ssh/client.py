"""Calls OpenSSH's client. It uses none of this computer's keys, settings or known hosts."""

import asyncio
import os
import resource
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..digest import digest
from ..failure import Failure
from . import sharing
from .keys import for_openssh, public_half

OPTIONS = (
    "GlobalKnownHostsFile /dev/null",
    "IdentityFile none",
    "BatchMode yes",
    "ConnectTimeout 5",
    "ServerAliveInterval 5",
    "ServerAliveCountMax 12",
    "LogLevel ERROR",
    "UpdateHostKeys no",
    "HashKnownHosts no",
)
# Before OpenSSH 9.9, its default against quantum computers costs ten times the CPU. That only guards what stays secret.
_QUICK_EXCHANGE = "KexAlgorithms ^curve25519-sha256"
_PHASE = "== "  # as prelude.sh's `log_phase` writes it
_NO_SESSION = 255
_OPEN_FILES = 10240  # the most that every macOS allows
START = "keelyard:start"
REFUSED = "SSH answered, but refused the login"
NOT_PINNED = "its host key is not the pinned one"
OWN_CONFIG = "@config@"  # in a Host block, stands for the path of the file that the block is written to
_ONE_AGENT = threading.Lock()  # a preview calls from two threads

Say = Callable[[str], None]  # shows a phase


@dataclass(frozen=True)
class SshHost:
    alias: str
    user: str
    config: str  # its Host block, and that of its jump host
    known_hosts: str
    private_keys: tuple[str, ...]
    jump: str = ""  # the Host block and the known host of its jump host. Hosts that have the same share a connection
    only_key: str = ""  # is offered to it in place of `private_keys`, which then serve only its jump host
    carries_secrets: bool = True


class Unreachable(Failure):
    """No login was possible."""


class NoSession(NamedTuple):
    reason: str
    was_cut: bool  # after the command had started
    is_refused: bool  # the login, or the host's key


def host_block(alias: str, address: str, user: str, port: int, jump: str, *options: str, is_pinned: bool = True) -> str:
    """Writes a Host block. Keys are looked up by alias, so a new machine on an old address is no conflict."""
    lines = [f"HostName {address}", f"User {user}", f"Port {port}", f"HostKeyAlias {alias}", *options]
    lines.append(f"StrictHostKeyChecking {'yes' if is_pinned else 'accept-new'}")
    if jump:
        lines.append(f"ProxyJump {jump}")
    return _block(alias, lines)


def _block(pattern: str, lines: Iterable[str]) -> str:
    return f"Host {pattern}\n" + "".join(f"  {line}\n" for line in lines)


def with_sudo(user: str, command: str) -> str:
    return command if user == "root" else f"sudo -n {command}"


def marked(command: str) -> str:
    """Makes the command write START to both streams. What comes before that is a shell's greeting, or from sudo."""
    return f"""sh -c 'for to in 1 2; do (echo; echo {START}) >&$to; done; exec "$@"' sh {command}"""


def _path_of(program: str) -> str:
    """Finds a program. Python starts one with `posix_spawn` only if it is given a path, and `close_fds=False`.

    Otherwise it forks, except on Linux. That runs gRPC's fork handlers, which print a line and may crash
    (grpc/grpc#43062). Python's own descriptors are closed in any case.
    """
    if not (path := shutil.which(program)):
        raise Failure(f"{program} is not on PATH. Install OpenSSH's client.")
    return path


def _allow_many_logins() -> None:
    """Raises the limit on open files. Each running `ssh` takes up to four, and macOS starts a program with 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


@cache
def _agent() -> tuple[Path, "subprocess.Popen[bytes]"]:
    """Starts the agent that keeps the keys off the disk. It and its folder go with this program, even after a kill."""
    folder = tempfile.mkdtemp(prefix="keelyard.", dir="/tmp")  # a socket's path must be short
    command = [_path_of("ssh-agent"), "-a", f"{folder}/agent", "sh", "-c", 'echo; cat; rm -rf "$0"', folder]
    pipe = subprocess.PIPE
    agent = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, close_fds=False)
    assert agent.stdout
    agent.stdout.readline()
    return Path(folder), agent


@cache
def _add_key(key: str) -> Path:
    """Returns the file of its public half, by which ssh picks it from the agent."""
    public = _agent()[0] / f"{digest(key)[:16]}.pub"
    public.write_text(f"{public_half(key)}\n")
    command = [_path_of("ssh-add"), "-q", "-"]
    environment = os.environ | {"SSH_AUTH_SOCK": f"{_agent()[0]}/agent"}
    subprocess.run(command, input=f"{for_openssh(key)}\n", text=True, check=True, env=environment, close_fds=False)
    return public


def _offering(pattern: str, keys: Iterable[str]) -> str:
    """sshd allows only a few tries, and the agent may have the keys of several sites and generations."""
    return _block(pattern, ["IdentitiesOnly yes", *(f"IdentityFile {_add_key(key)}" for key in keys)])


def _jump_socket(host: SshHost) -> Path:
    return _agent()[0] / digest(host.jump)[:16]


@cache
def config_file(host: SshHost) -> Path:
    keys = _offering(host.alias, [host.only_key] if host.only_key else host.private_keys)
    keys += _offering(f"* !{host.alias}", host.private_keys)
    # What passes through a jump host is encrypted already.
    keys += _block(f"* !{host.alias}" if host.carries_secrets else "*", [_QUICK_EXCHANGE])
    folder = Path(tempfile.mkdtemp(dir=_agent()[0]))
    (folder / "known_hosts").write_text(host.known_hosts)
    options = (f"IdentityAgent {folder.parent}/agent", f"UserKnownHostsFile {folder}/known_hosts", *OPTIONS)
    plain = host.config.replace(OWN_CONFIG, str(folder / "config")) + keys + _block("*", options)
    (folder / "config").write_text(plain)
    to_host = _block(host.alias, [*sharing.options(folder / "socket"), "Compression yes"])
    (folder / "shared").write_text(to_host + _block("*", sharing.options(_jump_socket(host))) + plain)
    return folder / "config"


async def run_as_root(host: SshHost, command: str, stdin: str, say: Say, *, shared: bool) -> str | NoSession:
    """Tries the command once, and returns its output. It fails if the host answered and the command did not work."""
    with _ONE_AGENT:
        config = config_file(host)
    _allow_many_logins()
    if not shared:
        return await _run(host, config, command, stdin, say)
    sockets = [_jump_socket(host)] if host.jump else []
    sockets.append(config.with_name("socket"))
    async with sharing.one_login_to_each(sockets):
        answer = await _run(host, config.with_name("shared"), command, stdin, say)
    if isinstance(answer, NoSession):
        sharing.forget(sockets)
    return answer


async def _run(host: SshHost, config: Path, command: str, stdin: str, say: Say) -> str | NoSession:
    words = ("-F", str(config), host.alias, with_sudo(host.user, marked(command)))
    pipe = subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        _path_of("ssh"), *words, stdin=pipe, stdout=pipe, stderr=pipe, limit=2**26, close_fds=False
    )
    assert process.stdin and process.stdout and process.stderr
    process.stdin.write(stdin.encode())
    process.stdin.close()
    error = asyncio.ensure_future(process.stderr.read())
    has_started, result = False, list[str]()
    try:
        async for raw in process.stdout:
            if (line := raw.decode(errors="replace")) == f"{START}\n" and not has_started:
                has_started, result = True, []
            elif has_started and line.startswith(_PHASE):
                say(line.removeprefix(_PHASE).strip())
            else:
                result.append(line)
        stderr = (await error).decode(errors="replace").rpartition(f"\n{START}\n")[2].strip()
        status = await process.wait()
    except asyncio.CancelledError:
        error.cancel()
        if process.returncode is None:
            process.kill()
            await asyncio.wait([asyncio.ensure_future(process.wait())], timeout=0.2)  # a jump's ssh may hold the pipes
        raise
    stdout = "".join(result)
    if status == _NO_SESSION:
        is_refused = "Permission denied" in stderr or "verification failed" in stderr
        return NoSession(_explain(host, stderr), was_cut=has_started, is_refused=is_refused)
    if not has_started:
        raise Failure(_never_started(host, status, stdout, stderr))
    if status != 0:
        raise Failure(stderr or f"{host.alias}: the command ended with status {status}. {stdout[-300:]}")
    return stdout


def _explain(host: SshHost, error: str) -> str:
    if "Host key verification failed" in error:
        return f"{host.alias}: {NOT_PINNED}, so nothing was sent."
    if "Permission denied" in error:
        return f"{host.alias}: {REFUSED} as {host.user}."
    return f"{host.alias}: SSH as {host.user} did not answer, or was cut ({'; '.join(error.splitlines()[-3:])})."


def _never_started(host: SshHost, status: int, stdout: str, stderr: str) -> str:
    last = stderr.rpartition("\n")[2]
    if last.startswith(("sudo:", "sudo-rs:")):
        return f"{host.alias}: {host.user} needs sudo without a password ({last})."
    found = f"{host.alias}: the login as {host.user} ended with status {status}, and ran no command."
    return f"{found} Check that user's shell, and its startup files. {(stdout + stderr).strip()[-300:]}"
