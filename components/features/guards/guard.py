"""What a guard is, and what follows when it can't ask."""

from collections.abc import Awaitable, Callable, Iterable
from typing import NamedTuple, TypeVar

from pulumi import log, runtime

from ...config import Problem
from ...config.errors import refuse
from ...engine.private import run_now
from ...live.access import Access
from ...live.membership.api import Api
from ...live.membership.picture import Unknown
from ...ssh.shell import Shell

_T = TypeVar("_T")
_PREVIEW_SECONDS, _UP_SECONDS = 15, 60


def ask(access: Access | None, question: Callable[[Api], Awaitable[_T]]) -> _T | Unknown:
    """Asks the live cluster before anything is declared. The question raises `Wait` if it can't see enough."""
    if not access:
        return Unknown("This stack's state has no login to the cluster yet.")
    seconds = _PREVIEW_SECONDS if runtime.is_dry_run() else _UP_SECONDS
    return run_now(access.api(Shell("look", patience=0)).ask(question, seconds))


class Guard(NamedTuple):
    path: str  # the setting that its messages start with
    question: str  # as in "whether an Ingress has ..."
    refusals: Callable[[Api], Awaitable[list[str]]]
    without_answer: str = ""  # the way on if `up` can't ask. Empty if the step that could do harm asks again


def enforce(guards: Iterable[Guard], access: Access | None) -> None:
    """Stops the run if a guard refuses. One that can't ask warns in a preview, and `up` asks again."""
    problems: list[Problem] = []
    silence: Unknown | None = None
    for guard in guards:
        answer: list[str] | Unknown = silence or ask(access, guard.refusals)
        if not isinstance(answer, Unknown):
            problems += [Problem(guard.path, refusal) for refusal in answer]
            continue
        silence = answer  # waiting again for each guard would not help
        if runtime.is_dry_run() and (access or not guard.without_answer):
            log.warn(f"This preview could not check {guard.question}. `pulumi up` checks again. {answer.reason}")
        elif guard.without_answer:
            found = f"Keelyard could not check {guard.question}. {answer.reason.rstrip('.')}"
            problems.append(Problem(guard.path, f"{found}. {guard.without_answer}"))
    refuse(problems)
