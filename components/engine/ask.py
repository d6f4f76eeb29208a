"""Asks the live cluster a question while the program declares, before anything has been changed or saved."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from pulumi import runtime

from ..live.access import Access
from ..live.membership.api import Api
from ..live.membership.picture import Unknown
from ..ssh.shell import Shell
from .private import run_now

_T = TypeVar("_T")
_PREVIEW_SECONDS, _UP_SECONDS = 15, 60


def ask(access: Access | None, question: Callable[[Api], Awaitable[_T]]) -> _T | Unknown:
    """Returns the answer. The question raises `Wait` if it could not see what it needs."""
    if not access:
        return Unknown("This stack's state has no login to the cluster yet.")
    seconds = _PREVIEW_SECONDS if runtime.is_dry_run() else _UP_SECONDS
    return run_now(access.api(Shell("look", patience=0)).ask(question, seconds))
