"""Checks of an edit against the live cluster. Each looks only in a run that could do the harm that it prevents."""

from .guard import enforce
from .of_edit import bind_consent, of_run
from .pod_security import conflicts

__all__ = ["bind_consent", "conflicts", "enforce", "of_run"]
