"""Compares a stack file with what earlier runs recorded: what must be refused, and what will happen."""

from . import disks, older
from .describe import describe
from .record import fixed_settings, keeps_disks, record, settings_of_other_sites
from .settings import changes, digests, no_schedule, openings
from .unsafe import moved, renamed, unsafe

__all__ = [
    "changes",
    "describe",
    "digests",
    "disks",
    "fixed_settings",
    "keeps_disks",
    "moved",
    "no_schedule",
    "older",
    "openings",
    "record",
    "renamed",
    "settings_of_other_sites",
    "unsafe",
]
