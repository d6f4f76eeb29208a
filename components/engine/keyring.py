"""The stack's SSH keys, and the seeds of the host keys and the tunnels' keys. Each rotation adds a generation."""

import hashlib
import secrets
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, partial
from typing import Any

from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from pulumi import Input, Output, Resource

from ..history import settings
from ..history.edit import Edit
from ..history.saved import Saved
from ..live.keys import Key
from ..ssh.keys import derive, for_openssh, public_half
from .login import KeyPair, Login, Spares, private_text, public_text, ssh_pair, wireguard_private, wireguard_public
from .private import wait_for
from .records import keep_generations, keep_secret, write

_Kept = Mapping[str, Any]  # one generation, as its stash has it


def _fresh() -> dict[str, Any]:
    key = ed25519.Ed25519PrivateKey.generate()
    return {"private": private_text(key), "public": public_text(key), "seed": secrets.token_hex(32)}


def _host_key(machine: str, kept: _Kept) -> ed25519.Ed25519PrivateKey:
    return ed25519.Ed25519PrivateKey.from_private_bytes(derive(kept["seed"], f"host key of {machine}"))


def _first_host_key(machine: str, kept: _Kept) -> ec.EllipticCurvePrivateKey:
    number = int.from_bytes(derive(kept["seed"], f"first host key of {machine}")[:31]) + 1
    return ec.derive_private_key(number, ec.SECP256R1())


def _keep_hosts_keys(name: str, edit: Edit, saved: Saved, parent: Resource) -> Output[list[list[str]]]:
    """Saves both halves of each `ssh.privateKey` that a host may have during the last rotation.

    The same run overwrites the logins that had the old one. A copy of the state has only the public halves.
    """
    rotation, given = edit.rotations[Key.SSH], edit.config.ssh.private_key
    name = f"{name}-hosts-keys-{rotation.generation}"
    pairs = dict(saved.stashed(name) or ())
    if rotation.is_unfinished:
        for key in ([given.get_secret_value()] if given else []) + list(edit.last.hosts_keys):
            pairs[public_half(key)] = pairs.get(public_half(key)) or for_openssh(key)
    listed = [list(pair) for pair in pairs.items()]
    return write(name, Output.secret(listed), parent).resource.input if listed else Output.from_input(listed)


class KeyRing:
    """Gives the keys that are in use when this run ends. A machine that it makes has no others."""

    def __init__(self, name: str, edit: Edit, saved: Saved, parent: Resource) -> None:
        self._name, self._edit, self._parent = name, edit, parent
        self._rotation = edit.rotations[Key.SSH]
        first = keep_secret(f"{name}-ssh-keys", _fresh(), parent).output
        later = keep_generations(name, edit, Key.SSH, parent, lambda _: _fresh())
        self.generations: list[Output[Any]] = [first, *later]
        self.generation = self._rotation.goal.in_use
        self._in_use = self.generations[self.generation]
        self.private_key: Output[str] = self._in_use["private"]
        self.public_key: Output[str] = Output.unsecret(self._in_use["public"])
        self.of_hosts = _keep_hosts_keys(name, edit, saved, parent)
        self._tunnel_seed = cache(self._keep_tunnel_seed)

    def stack_id(self) -> str:
        """Tells this stack's machines from those of any other, even one with the same name. No rotation changes it."""
        return hashlib.sha256(str(wait_for(self.generations[0]["public"])).encode()).hexdigest()[:10]

    def host_key(self, machine: str) -> KeyPair:
        return ssh_pair(self._in_use.apply(partial(_host_key, machine)))

    def first_host_key(self, machine: str) -> KeyPair:
        """Returns the key for user data, which pods can read. Its type differs, so that a host can offer both."""
        return ssh_pair(self._in_use.apply(partial(_first_host_key, machine)))

    def login(self, alias: str, host: Input[str], named: str = "", jump: Login | None = None) -> Login:
        """Returns the login to a machine whose host key is `host_key(named or alias)`."""
        named = named or alias
        return Login(alias, host, self.private_key, self.host_key(named).public, jump=jump, spares=self.spares(named))

    def spares(self, named: str = "") -> Spares | None:
        """Returns those of a machine that has the stack's key.

        :param named: What `host_key` is given for it. Empty if the machine has made its own.
        """
        if not self._rotation.generation:
            return None
        host_keys = self._spare_host_keys(partial(_host_key, named)) if named else ()
        return self._spares(self._in_rotation.apply(lambda kept: [one["private"] for one in kept]), host_keys, named)

    def spares_at_first_boot(self, machine: str) -> Spares | None:
        """Returns those of a server that an earlier run may have made, and not logged in to."""
        if not (spares := self.spares()):
            return None
        return self._spares(spares.private_keys, self._spare_host_keys(partial(_first_host_key, machine)))

    def spares_of_hosts(self) -> Spares | None:
        """Returns those of an existing host. A recovered state has none, as its copy has withheld them."""
        if not self._rotation.generation:
            return None
        return self._spares(self.of_hosts.apply(lambda pairs: [private for _, private in pairs if private]))

    @cached_property
    def _in_rotation(self) -> Output[list[_Kept]]:
        """The generations that a machine may have from the last rotation's start to its end."""
        return Output.all(*self.generations[-2:])

    def _spare_host_keys(self, key_of: Callable[[_Kept], Any]) -> Output[list[str]]:
        return Output.unsecret(self._in_rotation.apply(lambda kept: [public_text(key_of(one)) for one in kept]))

    def _spares(
        self, private_keys: Input[Sequence[str]], host_keys: Input[Sequence[str]] = (), named: str = ""
    ) -> Spares:
        rotation = self._rotation
        return Spares(private_keys, host_keys, rotation.is_unfinished, rotation.stays_unfinished, named)

    @cached_property
    def has_own_tunnel_seed(self) -> bool:
        """Tells whether `wireguard.rotation` has changed. Until then the first seed serves, so no tunnel is cut."""
        last, path = self._edit.last, "wireguard.rotation"
        if any(name.startswith(f"{self._name}-tunnel-seed-") for name in last.resources):
            return True
        return not last.is_first_run and last.settings.get(path) != settings.digests(self._edit.config).get(path)

    def _keep_tunnel_seed(self, rotation: int) -> Output[str]:
        """A new number deletes the stash, so going back to an old one revives nothing."""
        return keep_secret(f"{self._name}-tunnel-seed-{rotation}", secrets.token_hex(32), self._parent).output

    def tunnel_key(self, owner: Output[str], rotation: int, *, has_own_seed: bool = False) -> KeyPair:
        """Derives a key for that value of `wireguard.rotation`.

        :param has_own_seed: What `has_own_tunnel_seed` says in the stack that this one has joined.
        """
        is_new = has_own_seed or self.has_own_tunnel_seed
        seed = self._tunnel_seed(rotation) if is_new else self.generations[0]["seed"]
        secret = Output.all(seed, owner).apply(lambda known: derive(known[0], f"tunnel key of {known[1]} {rotation}"))
        return KeyPair(secret.apply(wireguard_private), secret.apply(wireguard_public))
