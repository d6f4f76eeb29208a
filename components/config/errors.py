"""Mistakes in a stack file, reported together and without a traceback."""

import difflib
from collections.abc import Iterable
from typing import NamedTuple

import pulumi

_MOST_SHOWN = 30


class Problem(NamedTuple):
    path: str  # as `pulumi config set --path` spells it
    message: str  # what was found, and what to do


class ConfigError(pulumi.RunError):
    """Pulumi prints a RunError as a plain message."""

    def __init__(self, problems: Iterable[Problem], *, ending: str = "", most: int = _MOST_SHOWN) -> None:
        self.problems = list(dict.fromkeys(problems))
        lines = [f"  {path}: {message}" for path, message in self.problems[:most]]
        if len(self.problems) > most:
            lines.append(f"  ... and {len(self.problems) - most} more")
        count = "1 problem" if len(self.problems) == 1 else f"{len(self.problems)} problems"
        super().__init__("\n".join([f"Keelyard found {count}, and changed nothing:", *lines]) + ending)


def refuse(problems: Iterable[Problem]) -> None:
    if found := list(problems):
        raise ConfigError(found)


def show(value: object) -> str:
    """A value as it can be quoted in a message: on one line, and short."""
    text = repr(value)
    return text if len(text) <= 70 else f"{text[:66]}..."


def nearest(word: str, choices: Iterable[str]) -> str | None:
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower()[:100], by_lower_case, n=1, cutoff=0.6)
    return by_lower_case[close[0]] if close else None
