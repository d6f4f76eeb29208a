"""Compresses the long records that are secrets.

For each new secret Pulumi encrypts all others again, and with a passphrase it keeps every copy in memory.
"""

import json
import zlib
from base64 import b64decode, b64encode

_LONG = 8000  # characters
_START = '{"zlib": '


def unpacked(kept: str) -> str:
    return zlib.decompress(b64decode(json.loads(kept)["zlib"])).decode() if kept.startswith(_START) else kept


def packed(text: str, saved: object) -> str:
    """Keeps what was `saved` if it says the same, as another computer's zlib may write other bytes."""
    if isinstance(saved, str) and unpacked(saved) == text:
        return saved
    if len(text) < _LONG:
        return text
    return json.dumps({"zlib": b64encode(zlib.compress(text.encode(), 9)).decode()})
