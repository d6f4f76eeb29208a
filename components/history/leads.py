"""Reads the words before a sentence's colon, which say what kind of news it is."""

import re
from collections.abc import Iterable

_LEAD = re.compile(r"([A-Z][a-z]+(?: [a-z]+){0,2}(?: apps\.[a-z0-9.-]+)?): ")
# The worst come first.
_DANGERS = (
    "Restore",
    "Erase",
    "Delete",
    "Reset",
    "Rebuild",
    "Replace",
    "Remove",
    "Recreate",
    "Readdress",
    "Take over",
    "Stop",
    "Beware",
)
_COST = "Monthly cost"


def lead_of(sentence: str) -> str:
    """Returns words such as `Add` or `Remove from apps.manifests`, or nothing if the text is no such sentence."""
    found = _LEAD.match(sentence)
    return found[1] if found else ""


def _rank(sentence: str) -> int:
    lead = lead_of(sentence)
    for rank, danger in enumerate(_DANGERS):
        if f"{lead} ".startswith(f"{danger} "):
            return rank
    return len(_DANGERS) + (lead == _COST)


def is_danger(sentence: str) -> bool:
    return _rank(sentence) < len(_DANGERS)


def danger_first(sentences: Iterable[str]) -> list[str]:
    """Puts the dangers first and the cost last. The others keep their order."""
    return sorted(sentences, key=_rank)
