"""Keys and certificates as people paste them. No message repeats one."""

import re
from typing import Annotated, Any

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from pydantic import BeforeValidator, SecretStr

from .values import document, matching

_PUBLIC_KEY = re.compile(r"(?:^|\s)((?:sk-)?(?:ssh|ecdsa)-[\w@.-]+)\s+(AAAA[\w+/=]+)", re.ASCII)


def _pem(value: Any) -> str:
    return "".join(f"{line.strip()}\n" for line in document(value).splitlines())


def _private_key(value: Any) -> str:
    key = _pem(value)
    load = serialization.load_ssh_private_key if "OPENSSH" in key else serialization.load_pem_private_key
    try:
        load(key.encode(), None)
    except (TypeError, ValueError, UnsupportedAlgorithm) as error:
        if re.search("password|encrypted|bcrypt", str(error), re.IGNORECASE):
            remedy = "Remove it from a copy of the key, with `ssh-keygen -p -f COPY`"
            raise ValueError(f"has a passphrase. {remedy}") from None
        raise ValueError("is not a private key. Give the file's whole text, from BEGIN to END, not its path") from None
    return key


def _public_key(value: Any) -> str:
    """Reads one public key. It drops a comment after the key, and a host name before it as ssh-keyscan prints."""
    found = _PUBLIC_KEY.findall(document(value))
    try:
        (line,) = (" ".join(parts) for parts in found)
        serialization.load_ssh_public_key(line.encode())
    except (ValueError, UnsupportedAlgorithm):
        raise ValueError("is not one public key. Paste the line of a .pub file: ssh-ed25519 AAAA...") from None
    return line


def _host_key(value: Any) -> str:
    key = _public_key(value)
    if key.startswith("ssh-rsa"):
        raise ValueError("is an RSA key, which can't be pinned. Use the host's /etc/ssh/ssh_host_ed25519_key.pub")
    return key


def _certificates(value: Any) -> str:
    try:
        found = x509.load_pem_x509_certificates(_pem(value).encode())
    except ValueError:
        raise ValueError("is not a PEM certificate. Give the file's whole text, from BEGIN to END") from None
    return "".join(certificate.public_bytes(serialization.Encoding.PEM).decode() for certificate in found)


def _fingerprint(value: Any) -> str:
    return matching(r"[0-9A-F]{40}", "a key's fingerprint of 40 hex digits")(document(value).replace(" ", "").upper())


PrivateKey = Annotated[SecretStr, BeforeValidator(_private_key)]
PublicKey = Annotated[str, BeforeValidator(_public_key)]
HostKey = Annotated[str, BeforeValidator(_host_key)]
Certificates = Annotated[str, BeforeValidator(_certificates)]
Fingerprint = Annotated[str, BeforeValidator(_fingerprint)]
