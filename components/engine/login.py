"""How to reach a machine, for Pulumi and for OpenSSH."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pulumi import Input, Output
from pulumi_command import remote

from ..ssh.client import SshHost, host_block
from ..ssh.keys import compact
from .private import value_of, without_dependencies

_DIAL_TRIES = 40  # three minutes against a closed port
_SECONDS_PER_DIAL = 5


@dataclass(frozen=True)
class Login:
    alias: str  # the name in `ssh ALIAS`
    host: Input[str]
    private_key: Input[str]
    host_key: Input[str] | None  # None only for a first login, which sends no secret
    user: Input[str] = "root"
    port: int = 22
    jump: "Login | None" = None

    def written(self) -> dict[str, Any]:
        """Returns it as plain data, for another stack to `read`."""
        return {**vars(self), "jump": self.jump and self.jump.written()}

    @classmethod
    def read(cls, written: dict[str, Any]) -> "Login":
        jump = cls.read(written["jump"]) if written.get("jump") else None
        return cls(**{**written, "port": int(written["port"]), "jump": jump})

    def connection(self) -> remote.ConnectionArgs:
        proxy = remote.ProxyConnectionArgs(**self.jump._arguments()) if self.jump else None
        return remote.ConnectionArgs(**self._arguments(), proxy=proxy)

    async def host_to_dial(self) -> SshHost:
        keys = [hop.private_key for hop in with_jumps([self])]
        known = await value_of(Output.all(self.user, ssh_config([self]), known_hosts([self]), *keys))
        return SshHost(self.alias, known[0], known[1], known[2], tuple(known[3:]))

    def _arguments(self) -> dict[str, Any]:
        assert self.host_key is not None
        return {
            "host": self.host if isinstance(self.host, str) else without_dependencies(Output.from_input(self.host)),
            "port": self.port,
            "user": self.user,
            "private_key": without_dependencies(Output.secret(self.private_key).apply(compact)),
            "host_key": without_dependencies(Output.from_input(self.host_key)),
            "dial_error_limit": _DIAL_TRIES,
            "per_dial_timeout": _SECONDS_PER_DIAL,
        }


def with_jumps(logins: Iterable[Login]) -> list[Login]:
    hops = {hop.alias: hop for login in logins for hop in (login.jump, login) if hop}
    return list(hops.values())


def _block(login: Login, *options: str) -> Output[str]:
    jump = login.jump.alias if login.jump else ""
    is_pinned = login.host_key is not None
    return Output.all(login.host, login.user).apply(
        lambda known: host_block(login.alias, known[0], known[1], login.port, jump, *options, is_pinned=is_pinned)
    )


def ssh_config(logins: Iterable[Login], *options: str) -> Output[str]:
    return Output.all(*(_block(hop, *options) for hop in with_jumps(logins))).apply("".join)


def known_hosts(logins: Iterable[Login]) -> Output[str]:
    lines = [
        Output.concat(hop.alias, " ", hop.host_key, "\n") for hop in with_jumps(logins) if hop.host_key is not None
    ]
    return Output.all(*lines).apply("".join) if lines else Output.from_input("")


def as_kept(login: Login) -> Output[list[str]]:
    """Returns an entry of `Access.logins`."""
    assert login.host_key is not None
    known_host = Output.concat(login.alias, " ", login.host_key, "\n")
    return Output.all(login.user, _block(login), known_host, login.jump.alias if login.jump else "")
