"""The sandbox's own certificate authority and package key. Nothing outside the sandbox trusts them."""

import datetime as dt
import ipaddress
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from .. import cache
from ..shell import run

_NAME = x509.Name.from_rfc4514_string("CN=Keelyard sandbox")


def _certificate(subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    start = dt.datetime.now(dt.UTC) - dt.timedelta(days=1)
    return x509.CertificateBuilder(
        _NAME, subject, key.public_key(), x509.random_serial_number(), start, start + dt.timedelta(days=3650)
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _key_text(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _make_authority(folder: Path) -> None:
    key = ec.generate_private_key(ec.SECP256R1())
    signs_certificates = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
    builder = _certificate(_NAME, key).add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
    certificate = builder.add_extension(signs_certificates, critical=True).sign(key, hashes.SHA256())
    (folder / "ca.crt").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    (folder / "ca.key").touch(0o600)
    (folder / "ca.key").write_bytes(_key_text(key))


def certificate() -> Path:
    return cache.folder("authority/tls", "making the sandbox's CA", _make_authority) / "ca.crt"


def _alternative_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def issue(names: Sequence[str]) -> str:
    """A server's certificate, followed by its key."""
    signer = serialization.load_pem_private_key(certificate().with_suffix(".key").read_bytes(), None)
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    key = ec.generate_private_key(ec.SECP256R1())
    issued = (
        _certificate(x509.Name.from_rfc4514_string("CN=sandbox server"), key)
        .add_extension(x509.SubjectAlternativeName([_alternative_name(name) for name in names]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
        .sign(signer, hashes.SHA256())
    )
    return (issued.public_bytes(serialization.Encoding.PEM) + _key_text(key)).decode()


@contextmanager
def gpg() -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as home:
        try:
            yield ["gpg", "--homedir", home, "--batch", "--pinentry-mode", "loopback", "--passphrase", ""]
        finally:
            run("gpgconf", "--homedir", home, "--kill", "gpg-agent")


def _make_package_key(folder: Path) -> None:
    with gpg() as command:
        run(*command, "--quick-generate-key", "Keelyard sandbox packages", "ed25519", "sign", "never")
        (folder / "public.asc").write_text(run(*command, "--armor", "--export"))
        (folder / "secret.asc").touch(0o600)
        (folder / "secret.asc").write_text(run(*command, "--armor", "--export-secret-keys"))
        (folder / "fingerprint").write_text(re.findall(r"fpr:+(\w+)", run(*command, "--with-colons", "--list-keys"))[0])


def package_key() -> Path:
    return cache.folder("authority/packages", "making the sandbox's package key", _make_package_key) / "public.asc"


def package_key_fingerprint() -> str:
    return package_key().with_name("fingerprint").read_text()


def clearsign(text: str) -> str:
    with gpg() as command:
        run(*command, "--import", package_key().with_name("secret.asc"))
        return run(*command, "--digest-algo", "SHA256", "--clearsign", stdin=text)
