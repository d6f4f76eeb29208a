"""The keys of Talos' own API, and each node's tokens.

All come from the key of the cluster's CA. A control plane has one signer for all stacks, so they must agree on Talos'
CA, and none may need another to have run first.
"""

import base64
import datetime as dt
import hmac
import json
from collections.abc import Sequence
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ...kubeadm import certificates
from ...kubeadm.certificates import Pair

_NAME = x509.Name.from_rfc4514_string("O=talos")
_BEGINS, _ENDS = dt.datetime(2020, 1, 1), dt.datetime(2099, 1, 1)


def encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def derived(secret: str, purpose: str) -> bytes:
    return hmac.digest(secret.encode(), purpose.encode(), "sha256")


def authority(cluster_authority: Pair) -> Pair:
    """Returns Talos' CA. From one call to the next only the signature differs, so each accepts what another issued."""
    number = int.from_bytes(derived(cluster_authority.key, "the CA of Talos")[:31]) + 1
    key = ec.derive_private_key(number, ec.SECP256R1())
    builder = (
        x509.CertificateBuilder(_NAME, _NAME, key.public_key(), 1, _BEGINS, _ENDS)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(x509.KeyUsage(True, False, False, False, False, True, False, False, False), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(pem)
    return Pair(certificate.decode(), key.private_bytes(pem, form, serialization.NoEncryption()).decode())


def talosconfig(cluster: str, signer: Pair, addresses: Sequence[str] = (), life: dt.timedelta | None = None) -> str:
    """Issues an admin's credential, and writes it as talosctl reads it, on one line."""
    admin = certificates.client(signer, "admin", "os:admin", life)
    context = {
        "endpoints": addresses,
        "nodes": addresses,
        "ca": encoded(signer.certificate),
        "crt": encoded(admin.certificate),
        "key": encoded(admin.key),
    }
    return json.dumps({"context": cluster, "contexts": {cluster: context}})


class Token(NamedTuple):
    id: str
    secret: str

    def __str__(self) -> str:
        return f"{self.id}.{self.secret}"


def _token(signer: Pair, purpose: str) -> Token:
    letters = base64.b32encode(derived(signer.key, purpose)).decode().lower()
    return Token(letters[:6], letters[6:22])


def machine_token(signer: Pair, node: str) -> Token:
    """Returns what the node shows to the signer."""
    return _token(signer, f"the machine token of {node}")


def bootstrap_token(signer: Pair, node: str) -> Token:
    """Returns what its kubelet first shows to the API. That knows it only while a run waits for the node.

    It is the same in every run, as the config of a machine whose API has yet to open can't be changed.
    """
    return _token(signer, f"the bootstrap token of {node}")
