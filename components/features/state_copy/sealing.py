"""A copy as it lies in the bucket: the header, a salt, a nonce, and gzipped JSON under AES-256-GCM."""

import gzip
import json
import secrets
import unicodedata
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from ...failure import Failure

_HEADER = b"keelyard state 1\n"
_SALT, _NONCE = 16, 12


def _cipher(password: str, salt: bytes) -> AESGCM:
    """Another computer may compose the same accented letter in another way."""
    return AESGCM(Scrypt(salt, 32, n=2**17, r=8, p=1).derive(unicodedata.normalize("NFC", password).encode()))


def seal(value: object, password: str) -> bytes:
    salt, nonce = secrets.token_bytes(_SALT), secrets.token_bytes(_NONCE)
    plain = gzip.compress(json.dumps(value).encode())
    return _HEADER + salt + nonce + _cipher(password, salt).encrypt(nonce, plain, _HEADER)


def unseal(name: str, sealed: bytes, password: str) -> Any:
    rest = sealed.removeprefix(_HEADER)
    if rest == sealed or len(rest) < _SALT + _NONCE:
        raise Failure(f"{name} is in no format that this release knows. If a newer Keelyard wrote it, use that one.")
    salt, nonce, body = rest[:_SALT], rest[_SALT : _SALT + _NONCE], rest[_SALT + _NONCE :]
    try:
        return json.loads(gzip.decompress(_cipher(password, salt).decrypt(nonce, body, _HEADER)))
    except InvalidTag:
        raise Failure(
            f"backup.password does not open {name}: it is another password, or the file is damaged. "
            "Set the one that the last `pulumi up` had."
        ) from None
