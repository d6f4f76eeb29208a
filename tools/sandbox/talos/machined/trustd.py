"""Asks for the certificate of a worker's API, as C/secrets/api.go and pkg/grpc/gen/remote.go do."""

import ipaddress
from collections.abc import Sequence
from typing import NamedTuple

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from . import wire

PORT = 50001


class Identity(NamedTuple):
    authority: bytes  # whose clients the API accepts. It comes from the answer, and not from the config
    certificate: bytes
    key: bytes


def request_for(name: str, addresses: Sequence[str], organisation: str = "") -> tuple[bytes, bytes]:
    """Returns a request, and its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    parts = ((NameOID.ORGANIZATION_NAME, organisation), (NameOID.COMMON_NAME, name))
    names: list[x509.GeneralName] = [x509.DNSName(one) for one in dict.fromkeys([name.partition(".")[0], name])]
    names += (x509.IPAddress(ipaddress.ip_address(address)) for address in addresses)
    request = (
        x509.CertificateSigningRequestBuilder()
        .subject_name(x509.Name([x509.NameAttribute(oid, value) for oid, value in parts if value]))
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    return request.public_bytes(pem), key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def ask(endpoint: str, authority: bytes, token: str, request: bytes, key: bytes) -> Identity:
    """Raises `grpc.RpcError`. The signer's certificate must name the endpoint."""
    options = [("grpc.enable_http_proxy", 0)]
    with grpc.secure_channel(f"{endpoint}:{PORT}", grpc.ssl_channel_credentials(authority), options) as channel:
        call = channel.unary_unary("/securityapi.SecurityService/Certificate")
        answer = wire.read(call(wire.field(1, request), timeout=10, metadata=[("token", token)]))
    return Identity(answer[1][0], answer[2][0], key)
