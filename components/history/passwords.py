"""Notices a new `backup.password`. The old one opens a copy of the state with the backups' keys, so they must go too.

A digest could give a password away. So it is no word among a key's requests, which the state has in plain text.
"""

from ..config import StackConfig
from .record import Record
from .settings import digest_of


def _before(last: Record) -> str:
    return last.planned.password or last.settings.get("backup.password", "")


def _now(config: StackConfig) -> str:
    return digest_of(config.backup.password) if config.backup.password else ""


def is_new(config: StackConfig, last: Record) -> bool:
    """A stack's first password is not, as no copy is under another."""
    return bool(_before(last)) and _now(config) not in ("", _before(last))


def to_remember(config: StackConfig, last: Record) -> str:
    """Remembers one that was removed too, as its copy stays in the bucket."""
    if is_new(config, last):
        return _now(config)
    return last.planned.password if _now(config) else _before(last)
