"""Takes secrets out of text, and out of the report also what identifies the user."""

import os
import re
from ipaddress import ip_address
from pathlib import Path

_SECRET_VARIABLE = re.compile(r"TOKEN|SECRET|PASSWORD|PASSPHRASE|(ACCESS|API|PRIVATE)_KEY", re.IGNORECASE)
_SHORTEST = 8  # a shorter value, such as `true`, would blank ordinary words
_SHAPES = [
    (r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|\Z)", "[secret]"),
    (r"(?<=://)[^/\s]+(?=@)", "[secret]"),
    # A token, or a line of a key in base64. Digests have no capitals, and stay.
    (r"(?<![\w+/])(?=[\w+/]*[A-Z])(?=[\w+/]*\d)[A-Za-z0-9+/]{60,}={0,2}", "[secret]"),
    (r"(?i)(?<=://)([^\s?]+)\?\S*(sig|token|key)\S*", r"\1?[secret]"),
]
_ADDRESS = re.compile(r"(?<![\w.])\d{1,3}(\.\d{1,3}){3}(?!\w)|(?<![\w:])[23][0-9a-f]{3}:[0-9a-f:]*[0-9a-f]:*", re.I)


def _unless_public(found: re.Match[str]) -> str:
    try:
        return "[public address]" if ip_address(found[0]).is_global else found[0]
    except ValueError:
        return found[0]


class Redactor:
    def __init__(self) -> None:
        self._secrets: set[str] = set()
        self._personal = {str(Path.home()): "~"} if Path.home() != Path("/") else {}
        for name, value in os.environ.items():
            if _SECRET_VARIABLE.search(name):
                self.add_secret(value)
                self.add_secret(value.rpartition("=")[2])  # of Proxmox's user@realm!name=secret

    def add_secret(self, value: str) -> None:
        self._secrets |= {line for line in map(str.strip, value.splitlines()) if len(line) >= _SHORTEST}

    def add_personal(self, value: str, placeholder: str) -> None:
        self._personal[value] = placeholder

    def for_screen(self, text: str) -> str:
        for shape, placeholder in _SHAPES:
            text = re.sub(shape, placeholder, text)
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "[secret]")
        return text

    def for_report(self, text: str) -> str:
        text = self.for_screen(text)
        for value, placeholder in self._personal.items():
            text = re.sub(rf"(?<![\w-]){re.escape(value)}(?![\w-])", placeholder, text, flags=re.IGNORECASE)
        return _ADDRESS.sub(_unless_public, text)
