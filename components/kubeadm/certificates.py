"""Keys and X.509 certificates, as PEM text."""

import datetime as dt
import ipaddress
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_AUTHORITY_LIFE = dt.timedelta(days=20 * 365)
_CLOCK_SLACK = dt.timedelta(hours=24)
Life = dt.timedelta | dt.datetime | None  # how long a certificate lasts, or until when


class Pair(NamedTuple):
    certificate: str
    key: str


def _key_text(key: ec.EllipticCurvePrivateKey) -> str:
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()


def _key_id(
    issuer: x509.Certificate | None, key: ec.EllipticCurvePublicKey | rsa.RSAPublicKey
) -> x509.SubjectKeyIdentifier:
    """An adopted CA may have made its own another way, and OpenSSL refuses a chain in which they differ."""
    own = (
        one.value for one in (issuer.extensions if issuer else ()) if isinstance(one.value, x509.SubjectKeyIdentifier)
    )
    return next(own, x509.SubjectKeyIdentifier.from_public_key(key))


def _signing_key(signer: Pair) -> ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey:
    key = serialization.load_pem_private_key(signer.key.encode(), None)
    assert isinstance(key, ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey)
    return key


def _issue(signer: Pair | None, name: str, group: str | None, extensions: list[x509.ExtensionType], life: Life) -> Pair:
    """With no signer it makes a CA. With no life it lasts as long as its CA."""
    key, now = ec.generate_private_key(ec.SECP256R1()), dt.datetime.now(dt.UTC)
    parts = [(NameOID.ORGANIZATION_NAME, group), (NameOID.COMMON_NAME, name)]
    subject = x509.Name([x509.NameAttribute(oid, value) for oid, value in parts if value])
    issuer = x509.load_pem_x509_certificate(signer.certificate.encode()) if signer else None
    signing = _signing_key(signer) if signer else key
    life = life or (issuer.not_valid_after_utc if issuer else _AUTHORITY_LIFE)
    end = life if isinstance(life, dt.datetime) else now + life
    builder = x509.CertificateBuilder(
        issuer.subject if issuer else subject,
        subject,
        key.public_key(),
        x509.random_serial_number(),
        now - _CLOCK_SLACK,
        end,
    )
    is_authority = signer is None
    for critical in (
        x509.BasicConstraints(ca=is_authority, path_length=None),
        x509.KeyUsage(True, False, False, False, False, is_authority, False, False, False),
    ):
        builder = builder.add_extension(critical, critical=True)
    for extension in (
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(_key_id(issuer, signing.public_key())),
        *extensions,
    ):
        builder = builder.add_extension(extension, critical=False)
    certificate = builder.sign(signing, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    return Pair(certificate.decode(), _key_text(key))


def authority(name: str) -> Pair:
    return _issue(None, name, None, [], None)


def cross_signed(new: Pair, old: Pair) -> str:
    """Returns the new CA's certificate as the old one signs it. With that, who trusts the old accepts the new."""
    own, issuer = (x509.load_pem_x509_certificate(pair.certificate.encode()) for pair in (new, old))
    signing = _signing_key(old)
    builder = x509.CertificateBuilder(
        issuer.subject,
        own.subject,
        own.public_key(),
        x509.random_serial_number(),
        own.not_valid_before_utc,
        own.not_valid_after_utc,
    )
    for extension in own.extensions:
        value = extension.value
        if isinstance(value, x509.AuthorityKeyIdentifier):
            value = x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(
                _key_id(issuer, signing.public_key())
            )
        builder = builder.add_extension(value, extension.critical)
    return builder.sign(signing, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()


def made_on(certificate: str) -> dt.date:
    return (x509.load_pem_x509_certificate(certificate.encode()).not_valid_before_utc + _CLOCK_SLACK).date()


def end_of(certificate: str) -> dt.datetime:
    return x509.load_pem_x509_certificate(certificate.encode()).not_valid_after_utc


def client(signer: Pair, user: str, group: str | None = None, life: Life = None) -> Pair:
    return _issue(signer, user, group, [x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])], life)


def server(signer: Pair, name: str, *addresses: str) -> Pair:
    numbers = [x509.IPAddress(ipaddress.ip_address(address)) for address in dict.fromkeys(addresses)]
    names = x509.SubjectAlternativeName([x509.DNSName(name), *numbers])
    return _issue(signer, name, None, [x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), names], None)


def signing_key() -> Pair:
    """A public key stands where the certificate would."""
    key = ec.generate_private_key(ec.SECP256R1())
    public = key.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    return Pair(public.decode(), _key_text(key))
