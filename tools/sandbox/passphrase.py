"""Encrypts values as Pulumi's passphrase provider does (pulumi/pulumi: sdk/go/common/resource/config/crypt.go).

`pulumi config set --secret` would derive the key again for each value, before every run.
"""

import hashlib
import hmac
from base64 import b64decode, b64encode
from functools import cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

PASSPHRASE = "sandbox"


@cache
def _key(encryption_salt: str) -> bytes:
    _, salt, *_ = encryption_salt.split(":")
    return hashlib.pbkdf2_hmac("sha256", PASSPHRASE.encode(), b64decode(salt), 1_000_000)


def encrypt(text: str, encryption_salt: str) -> str:
    """Encrypts a value. Its nonce comes from the value, so that the same file always gives the same text."""
    key = _key(encryption_salt)
    nonce = hmac.digest(key, text.encode(), "sha256")[:12]
    sealed = AESGCM(key).encrypt(nonce, text.encode(), None)
    return f"v1:{b64encode(nonce).decode()}:{b64encode(sealed).decode()}"


def decrypt(ciphertext: str, encryption_salt: str) -> str | None:
    """Decrypts a value. Returns None for one of another stack."""
    try:
        _, nonce, sealed = str(ciphertext).split(":")
        return AESGCM(_key(encryption_salt)).decrypt(b64decode(nonce), b64decode(sealed), None).decode()
    except (ValueError, InvalidTag):
        return None
