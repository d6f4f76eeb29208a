"""Signs with the control plane's own copy of the cluster's CA. So it follows a rotation by itself."""

import base64
import datetime as dt
import ipaddress
import json
import ssl
import tempfile
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_CLIENT_LIFE, _CLOCK_SLACK = dt.timedelta(hours=1), dt.timedelta(minutes=10)
_SERVER_LIFE = dt.timedelta(days=20 * 365)  # nothing renews it, and it ends with its CA


class Authority:
    def __init__(self, folder: Path) -> None:
        self.trusted = (folder / "ca.crt").read_text()
        self._certificate = x509.load_pem_x509_certificate(self.trusted.encode())  # the first is the one that signs
        key = serialization.load_pem_private_key((folder / "ca.key").read_bytes(), None)
        assert isinstance(key, ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey)
        self._key = key

    def _issue(
        self, subject: dict[x509.ObjectIdentifier, str], life: dt.timedelta, *extensions: x509.ExtensionType
    ) -> tuple[str, str]:
        key, now = ec.generate_private_key(ec.SECP256R1()), dt.datetime.now(dt.timezone.utc)  # noqa: UP017
        name = x509.Name([x509.NameAttribute(oid, value) for oid, value in subject.items()])
        builder = x509.CertificateBuilder(
            self._certificate.subject,
            name,
            key.public_key(),
            x509.random_serial_number(),
            now - _CLOCK_SLACK,
            now + life,
        )
        builder = builder.add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        # During a rotation, two CAs have the same name.
        for extension in (x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), *extensions):
            builder = builder.add_extension(extension, critical=False)
        pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
        certificate = builder.sign(self._key, hashes.SHA256()).public_bytes(pem)
        return certificate.decode(), key.private_bytes(pem, form, serialization.NoEncryption()).decode()

    def _client(self, subject: dict[x509.ObjectIdentifier, str]) -> tuple[str, str]:
        return self._issue(subject, _CLIENT_LIFE, x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]))

    def serving_pair(self, node: str, address: str) -> tuple[str, str]:
        names = x509.SubjectAlternativeName([x509.DNSName(node), x509.IPAddress(ipaddress.ip_address(address))])
        usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
        return self._issue({NameOID.COMMON_NAME: node}, _SERVER_LIFE, usage, names)

    def joining_kubeconfig(self, node: str, endpoint: str) -> str:
        """Returns a credential that lasts an hour, and can be that one node only."""
        pair = self._client({NameOID.ORGANIZATION_NAME: "system:nodes", NameOID.COMMON_NAME: f"system:node:{node}"})
        trusted, certificate, key = (base64.b64encode(text.encode()).decode() for text in (self.trusted, *pair))
        cluster = {"server": f"https://{endpoint}", "certificate-authority-data": trusted}
        document = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "joining", "cluster": cluster}],
            "users": [{"name": node, "user": {"client-certificate-data": certificate, "client-key-data": key}}],
            "contexts": [{"name": "joining", "context": {"cluster": "joining", "user": node}}],
            "current-context": "joining",
        }
        return json.dumps(document)

    def context_of(self, user: str) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=self.trusted)
        with tempfile.NamedTemporaryFile("w") as file:
            file.write("".join(self._client({NameOID.COMMON_NAME: user})))
            file.flush()
            context.load_cert_chain(file.name)
        return context
