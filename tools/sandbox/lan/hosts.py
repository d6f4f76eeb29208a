"""The keys and users of the hosts that a stack file says exist."""

import json
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from .. import cache
from ..home import Home


def key(home: Home, name: str) -> Path:
    """`login` is the key that every host accepts; an address names that host's own."""
    file = home.path / "host-keys" / cache.digest(name)
    if not file.exists():
        file.parent.mkdir(mode=0o700, exist_ok=True)
        made, openssh = ed25519.Ed25519PrivateKey.generate(), serialization.PublicFormat.OpenSSH
        file.with_suffix(".pub").write_bytes(made.public_key().public_bytes(serialization.Encoding.OpenSSH, openssh))
        file.touch(0o600)
        form = serialization.PrivateFormat.OpenSSH
        file.write_bytes(made.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()))
    return file


def given_key(home: Home) -> Path:
    """Returns the key that stack files get as `ssh.privateKey`."""
    return key(home, home.read("hosts").get("key", "login"))


def give_key(home: Home, name: str) -> None:
    """Gives them another from now on. No host accepts it yet."""
    with home.edit("hosts") as record:
        record["key"] = name


def user_data(home: Home, address: str, user: str, port: int) -> str:
    own = key(home, address)
    settings = {
        "user": user,
        "users": ["default"],
        "disable_root": user != "root",
        "manage_etc_hosts": "localhost",
        "ssh_authorized_keys": [key(home, "login").with_suffix(".pub").read_text()],
        "ssh_keys": {"ed25519_private": own.read_text(), "ed25519_public": own.with_suffix(".pub").read_text()},
        "write_files": [{"path": "/etc/ssh/sshd_config.d/port.conf", "content": f"Port {port}\n"}],
    }
    return f"#cloud-config\n{json.dumps(settings)}\n"
