"""The stack's SSH key, and the host keys that it gives to its machines."""

import base64
import hashlib
import secrets
from typing import NamedTuple

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, x25519
from pulumi import Output, Resource

from ..ssh.keys import derive
from .private import wait_for
from .records import keep_secret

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


class KeyRing:
    def __init__(self, name: str, parent: Resource) -> None:
        key = ed25519.Ed25519PrivateKey.generate()
        fresh = {"private": private_text(key), "public": public_text(key), "seed": secrets.token_hex(32)}
        kept = keep_secret(f"{name}-ssh-keys", fresh, parent).output
        self.private_key: Output[str] = kept["private"]
        self.public_key: Output[str] = Output.unsecret(kept["public"])
        self._seed: Output[str] = kept["seed"]

    def stack_id(self) -> str:
        """Tells this stack's machines from those of any other, even one with the same name."""
        return hashlib.sha256(str(wait_for(self.public_key)).encode()).hexdigest()[:10]

    def host_key(self, machine: str) -> KeyPair:
        secret = self._seed.apply(lambda seed: derive(seed, f"host key of {machine}"))
        return ssh_pair(secret.apply(ed25519.Ed25519PrivateKey.from_private_bytes))

    def first_host_key(self, machine: str) -> KeyPair:
        """Returns the key for user data, which pods can read. Its type differs, so that a host can offer both."""
        number = self._seed.apply(lambda seed: int.from_bytes(derive(seed, f"first host key of {machine}")[:31]) + 1)
        return ssh_pair(number.apply(lambda secret: ec.derive_private_key(secret, ec.SECP256R1())))

    def tunnel_key(self, owner: Output[str]) -> KeyPair:
        secret = Output.all(self._seed, owner).apply(lambda known: derive(known[0], f"tunnel key of {known[1]}"))
        return KeyPair(secret.apply(wireguard_private), secret.apply(wireguard_public))
