"""Reports each key's age, and a rotation that has not finished."""

import datetime as dt
from collections.abc import Iterator
from typing import NamedTuple

from ..access import Access
from ..keys import SETTINGS, TITLES, Key, Phase, Progress
from ..membership.actions import known_or
from ..membership.followers import followers_behind
from ..membership.picture import Picture
from .finding import Finding

KEYS = "keys"


class KeyState(NamedTuple):
    key: str
    setting: str  # that replaces it
    made: str | None  # a date. Of the oldest one that still works
    days: int | None
    unfinished: str | None  # the phase that comes next


def states(access: Access, today: dt.date) -> Iterator[KeyState]:
    for key in (key for key in Key if key in access.key_dates):
        dates, progress = access.key_dates[key], Progress(access.rotated.get(key, 0))
        made = dates[min(progress.oldest, len(dates) - 1)] or None
        days = (today - dt.date.fromisoformat(made)).days if made else None
        unfinished = str(Progress(progress + 1).phase) if progress.oldest < len(dates) - 1 else None
        yield KeyState(key.value, SETTINGS[key], made, days, unfinished)


def findings(access: Access, picture: Picture, today: dt.date) -> Iterator[Finding]:
    for state in states(access, today):
        key = Key(state.key)
        progress = Progress(access.rotated.get(key, 0))
        if state.unfinished:
            found = (
                f"The rotation of {TITLES[key]} has not finished, so the old still work. `{state.unfinished}` is next."
            )
            pause = "Remove kubernetes.caRotationStopAfter if the file has it, and run" if key is Key.CA else "Run"
            yield Finding(KEYS, found, f"{pause} `pulumi up`.", topic=f"rotation of {key}", sources=())
        elif progress.phase is Phase.DROP and not access.parents:
            behind = followers_behind(known_or(picture.nodes, {}).values(), access.name, key, progress)
            for stack in sorted({node.stack for node in behind if node.stack}):
                found = f"The joined stack {stack} has not followed the rotation of {TITLES[key]} to its end."
                yield Finding(KEYS, found, "Run `pulumi up` in that stack.", topic=f"{key} of {stack}")
