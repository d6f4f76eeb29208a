"""Keys as text, and how Pulumi and OpenSSH reach a machine."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, x25519
from pulumi import Input, Output
from pulumi_command import remote

from ..digest import digest
from ..failure import Failure
from ..ssh.client import SshHost, host_block
from ..ssh.keys import compact, public_half
from ..ssh.shell import Shell
from .private import value_of, without_dependencies

_Key = ed25519.Ed25519PrivateKey | ec.EllipticCurvePrivateKey


def private_text(key: _Key) -> str:
    """Writes a key as PEM. An ed25519 key gets OpenSSH's random padding, so its text differs each time."""
    formats = serialization.PrivateFormat
    form = formats.OpenSSH if isinstance(key, ed25519.Ed25519PrivateKey) else formats.TraditionalOpenSSL
    return key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()


def public_text(key: _Key) -> str:
    return key.public_key().public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()


def wireguard_private(secret: bytes) -> str:
    return base64.b64encode(secret).decode()


def wireguard_public(secret: bytes) -> str:
    return base64.b64encode(x25519.X25519PrivateKey.from_private_bytes(secret).public_key().public_bytes_raw()).decode()


class KeyPair(NamedTuple):
    private: Output[str]
    public: Output[str]


def ssh_pair(key: Output[_Key]) -> KeyPair:
    return KeyPair(key.apply(private_text), Output.unsecret(key.apply(public_text)))


_DIAL_TRIES = 40  # three minutes against a closed port
_SECONDS_PER_DIAL = 5


@dataclass(frozen=True)
class Spares:
    """The keys that a machine may have during the last rotation. They stay the same once that is through.

    :param count_now: Whether the rotation was unfinished when this run began.
    :param count_later: Whether it still is when this run ends. What the state keeps goes by this.
    :param host_key_name: What the host keys are derived from, if the stack has made them.
    """

    private_keys: Input[Sequence[str]]
    host_keys: Input[Sequence[str]]
    count_now: bool = True
    count_later: bool = True
    host_key_name: str = ""


@dataclass(frozen=True)
class Login:
    alias: str  # the name in `ssh ALIAS`
    host: Input[str]
    private_key: Input[str]
    host_key: Input[str] | None  # None only for a first login, which sends no secret
    user: Input[str] = "root"
    port: int = 22
    jump: "Login | None" = None
    spares: Spares | None = None

    def written(self) -> dict[str, Any]:
        """Returns it as plain data, for another stack to `read`."""
        written = {**vars(self), "jump": self.jump and self.jump.written()}
        if (spares := written.pop("spares")) and spares.count_later:
            written["spares"] = [spares.private_keys, spares.host_keys]
        return written

    @classmethod
    def read(cls, written: dict[str, Any]) -> "Login":
        jump = cls.read(written["jump"]) if written.get("jump") else None
        spares = Spares(*written["spares"]) if "spares" in written else None
        return cls(**{**written, "port": int(written["port"]), "jump": jump, "spares": spares})

    def without_spares(self) -> "Login":
        return replace(self, spares=None, jump=self.jump and self.jump.without_spares())

    def connection(self) -> remote.ConnectionArgs:
        proxy = remote.ProxyConnectionArgs(**self.jump._arguments()) if self.jump else None
        return remote.ConnectionArgs(**self._arguments(), proxy=proxy)

    def fingerprint(self) -> Output[str]:
        """Returns a digest of all that `connection` has. The key is too long to be guessed from it."""
        parts = [[hop.host, hop.port, hop.user, hop.private_key, hop.host_key] for hop in with_jumps([self])]
        return Output.unsecret(without_dependencies(Output.from_input(parts).apply(digest)))

    async def host_to_dial(self) -> SshHost:
        hops = with_jumps([self])
        keys = private_keys(hops, [hop.spares for hop in hops if hop.spares and hop.spares.count_now])
        jump = Output.concat(_block(self.jump), known_hosts([self.jump], now=True)) if self.jump else ""
        known = await value_of(Output.all(self.user, ssh_config([self]), known_hosts([self], now=True), keys, jump))
        return SshHost(self.alias, known[0], known[1], known[2], tuple(known[3]), known[4])

    async def require_jump_to_admit(self) -> None:
        """Fails if a new `ssh.privateKey` doesn't get past the user's jump host."""
        if not self.jump or not self.spares or not self.spares.count_now:
            return
        host, key = await self.host_to_dial(), await value_of(Output.from_input(self.private_key))
        if not await Shell("ssh-login").is_admitted(replace(host, private_keys=(key,))):
            raise Failure(
                f"{self.alias}: the new ssh.privateKey doesn't get there through {self.jump.user}@{self.jump.host}. "
                f"Keelyard changes no key on a jump host. Add this one, and run pulumi up again: {public_half(key)}"
            )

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


def private_keys(hops: Iterable[Login], spares: Iterable[Spares]) -> Output[list[str]]:
    lists = [[hop.private_key for hop in hops], *(one.private_keys for one in spares)]
    return Output.all(*lists).apply(lambda known: sorted({key for keys in known for key in keys}))


def host_lines(alias: str, keys: Input[Sequence[Input[str]]]) -> Output[str]:
    """Returns lines for a file of known hosts."""
    return Output.from_input(keys).apply(lambda known: "".join(f"{alias} {key}\n" for key in dict.fromkeys(known)))


def _known_host(hop: Login, *, now: bool = False) -> Output[str]:
    assert hop.host_key is not None
    if not hop.spares or not (hop.spares.count_now if now else hop.spares.count_later):
        return Output.concat(hop.alias, " ", hop.host_key, "\n")
    return host_lines(hop.alias, Output.all(hop.host_key, hop.spares.host_keys).apply(lambda all: [all[0], *all[1]]))


def known_hosts(logins: Iterable[Login], *, now: bool = False) -> Output[str]:
    """Lists the host keys that are accepted after this run or, with `now`, during it."""
    lines = [_known_host(hop, now=now) for hop in with_jumps(logins) if hop.host_key is not None]
    return Output.all(*lines).apply("".join) if lines else Output.from_input("")


def as_kept(login: Login) -> Output[list[str]]:
    """Returns an entry of `Access.logins`."""
    return Output.all(login.user, _block(login), _known_host(login), login.jump.alias if login.jump else "")
