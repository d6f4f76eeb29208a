"""`restic.py FOLDER` makes an empty restic repository for $RESTIC_PASSWORD, whose key takes no time to derive.

`restic init` tunes scrypt to half a second, which every later command then spends. The format is in restic's
doc/design.rst.
"""

import hashlib
import json
import os
import sys
from base64 import b64encode
from pathlib import Path

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.poly1305 import Poly1305

SCRYPT = {"N": 16, "r": 1, "p": 1}


def sealed(key, document):
    """The key's 64 bytes are AES's, then the `k` and `r` of Poly1305-AES."""
    nonce = os.urandom(16)
    text = Cipher(algorithms.AES(key[:32]), modes.CTR(nonce)).encryptor().update(json.dumps(document).encode())
    pad = Cipher(algorithms.AES(key[32:48]), modes.ECB()).encryptor().update(nonce)
    return nonce + text + Poly1305.generate_tag(key[48:] + pad, text)


def base64(content):
    return b64encode(content).decode()


def init(folder, password):
    for part in ("data", "index", "keys", "locks", "snapshots"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    master, salt = os.urandom(64), os.urandom(64)
    own = hashlib.scrypt(password.encode(), salt=salt, n=SCRYPT["N"], r=SCRYPT["r"], p=SCRYPT["p"])
    parts = {"encrypt": base64(master[:32]), "mac": {"k": base64(master[32:48]), "r": base64(master[48:])}}
    key = json.dumps({"kdf": "scrypt", **SCRYPT, "salt": base64(salt), "data": base64(sealed(own, parts))})
    (folder / "keys" / hashlib.sha256(key.encode()).hexdigest()).write_text(key)
    config = {"version": 2, "id": os.urandom(32).hex(), "chunker_polynomial": "25b468838dcb75"}
    (folder / "config").write_bytes(sealed(master, config))


if __name__ == "__main__":
    init(Path(sys.argv[1]), os.environ["RESTIC_PASSWORD"])
