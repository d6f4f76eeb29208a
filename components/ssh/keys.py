"""Derives keys from a seed, shortens them, and finds their public halves."""

import hmac
from functools import cache

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519


def derive(seed: str, purpose: str) -> bytes:
    return hmac.digest(bytes.fromhex(seed), purpose.encode(), "sha256")


@cache
def public_half(private_key: str) -> str:
    """Returns it as an `authorized_keys` file has it, without a comment."""
    load = serialization.load_ssh_private_key if "OPENSSH" in private_key else serialization.load_pem_private_key
    public = load(private_key.encode(), None).public_key()
    return public.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()


@cache
def compact(private_key: str) -> str:
    """Rewrites an ed25519 key as PKCS #8, a third as long. Each Command keeps up to four copies in the state."""
    key = serialization.load_ssh_private_key(private_key.encode(), None) if "OPENSSH" in private_key else None
    if not isinstance(key, ed25519.Ed25519PrivateKey):
        return private_key
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()


def for_openssh(private_key: str) -> str:
    """Undoes `compact`, as older releases of OpenSSH read no such ed25519 key. The text differs each time."""
    if "BEGIN PRIVATE KEY" not in private_key:
        return private_key
    form = (serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption())
    return serialization.load_pem_private_key(private_key.encode(), None).private_bytes(*form).decode()
