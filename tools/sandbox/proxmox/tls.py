"""The provider's check of the API's certificate (terraform-provider-proxmox: proxmox/api/client.go).

It takes no CA, so it trusts what Go's crypto/x509 finds on Linux: one bundle, and each file in some folders.
"""

import os
import socket
import ssl
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from ..home import Record
from ..plugins.plugin import Refused

_SYSTEM_FOLDER = "/etc/ssl/certs"


def _trusting_this_computer() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    files = [Path(os.environ.get("SSL_CERT_FILE") or f"{_SYSTEM_FOLDER}/ca-certificates.crt")]
    if folders := os.environ.get("SSL_CERT_DIR"):
        files += [file for folder in folders.split(":") for file in Path(folder).glob("*")]
    else:
        context.load_verify_locations(capath=_SYSTEM_FOLDER)
    for file in files:
        with suppress(OSError):  # Go passes over a file that holds no certificate
            context.load_verify_locations(cafile=file)
    return context


def check_certificate(settings: Record) -> None:
    """Makes a handshake with the API, unless the provider's settings or its environment turn the check off."""
    from_environment = os.environ.get("PROXMOX_VE_INSECURE") or os.environ.get("PM_VE_INSECURE")
    if settings.get("insecure") in (True, "true") or from_environment in ("true", "1"):
        return
    url = urlsplit(settings["endpoint"])
    if url.hostname != "127.0.0.1":  # the stand-in calls nothing outside the sandbox
        raise Refused(f"dial tcp: lookup {url.hostname}: no such host")
    try:
        with socket.create_connection((url.hostname, url.port or 443), timeout=30) as connection:
            _trusting_this_computer().wrap_socket(connection, server_hostname=url.hostname).close()
    except ssl.SSLCertVerificationError:
        raise Refused("tls: failed to verify certificate: x509: certificate signed by unknown authority") from None
    except OSError as error:
        raise Refused(f"dial tcp {url.netloc}: {error}") from None
