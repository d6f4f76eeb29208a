"""Compares a stack file with what earlier runs recorded: what must be refused, and what will happen."""

from .describe import describe
from .record import fixed_settings, record
from .unsafe import moved, renamed, unsafe

__all__ = ["describe", "fixed_settings", "moved", "record", "renamed", "unsafe"]
