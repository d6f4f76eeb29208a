"""Opens SSH connections as pulumi-command does, faults included."""

import io
import logging
import os
import socket
import time
from collections.abc import Callable
from typing import TypeVar

import paramiko
from cryptography.hazmat.primitives import serialization
from paramiko.hostkeys import HostKeyEntry

from ..home import Record
from .plugin import Refused

T = TypeVar("T")

logging.getLogger("paramiko").addHandler(logging.NullHandler())


def _retry(settings: Record, attempt: Callable[[], T]) -> T:
    limit, pause, failures = settings.get("dialErrorLimit", 10), 0.1, 0
    while True:
        try:
            return attempt()
        except (OSError, EOFError, paramiko.SSHException) as error:
            failures += 1
            if 0 <= limit < failures:
                raise Refused(f"after {failures - 1} failed attempts: {error}") from None
        time.sleep(pause)
        pause = min(pause * 1.5, 5)


def _private_key(text: str) -> paramiko.PKey:
    if "BEGIN PRIVATE KEY" in text:  # Go's ParsePrivateKey reads PKCS #8, and paramiko doesn't
        key = serialization.load_pem_private_key(text.encode(), None)
        form = (serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption())
        text = key.private_bytes(*form).decode()
    for kind in (paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey):
        try:
            return kind.from_private_key(io.StringIO(text))
        except (paramiko.SSHException, ValueError):
            continue
    raise Refused("ssh: no key found")


def _log_in(link: socket.socket | paramiko.Channel, settings: Record) -> paramiko.Transport:
    transport = paramiko.Transport(link)
    pinned = HostKeyEntry.from_line(f"host {settings['hostKey']}") if "hostKey" in settings else None
    try:
        if pinned:
            transport.get_security_options().key_types = [pinned.key.get_name()]
        transport.start_client(timeout=60)
        if pinned and transport.get_remote_server_key() != pinned.key:
            raise paramiko.SSHException("host key mismatch")
        transport.auth_publickey(settings.get("user", "root"), _private_key(settings["privateKey"]))
    except (paramiko.SSHException, EOFError) as error:
        transport.close()
        raise paramiko.SSHException(f"ssh: handshake failed: {error or 'EOF'}") from None
    return transport


def _address(settings: Record) -> tuple[str, int]:
    return settings["host"], settings.get("port", 22)


def _dial_directly(settings: Record) -> paramiko.Transport:
    def attempt() -> paramiko.Transport:
        link = socket.create_connection(_address(settings), settings.get("perDialTimeout", 15))
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)  # Go's defaults
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 15)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 15)
        return _log_in(link, settings)

    return _retry(settings, attempt)


def _open_agent(settings: Record) -> None:
    """The real one does this even when it has a key, and gives up at once if it can't."""
    if path := settings.get("agentSocketPath", os.environ.get("SSH_AUTH_SOCK")):
        with socket.socket(socket.AF_UNIX) as agent:
            if agent.connect_ex(path):
                raise Refused(f"dial unix {path}: connect: no such file or directory")


def dial(settings: Record) -> paramiko.Transport:
    _open_agent(settings)
    if "proxy" not in settings:
        return _dial_directly(settings)
    try:
        proxy = _dial_directly(settings["proxy"])
    except Refused as refusal:
        raise Refused(f"proxy: {refusal}") from None
    tunnel = _retry(settings, lambda: proxy.open_channel("direct-tcpip", _address(settings), ("0.0.0.0", 0)))
    try:
        return _log_in(tunnel, settings)
    except paramiko.SSHException as error:
        # The real one tries again on the tunnel that has already failed, which comes to the same.
        raise Refused(f"after {settings.get('dialErrorLimit', 10)} failed attempts: {error}") from None
