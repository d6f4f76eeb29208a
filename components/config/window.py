"""A weekly window of time, as in `Sun 03:00-05:00 UTC`."""

import re
import zoneinfo
from functools import cache
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator

from .errors import show
from .values import text

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_TIME = r"([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)"
_SHORTEST = 15  # minutes


class Window(NamedTuple):
    days: tuple[int, ...]  # on which it opens. Monday is 0
    start: int  # minutes after midnight
    minutes: int
    zone: str

    def __str__(self) -> str:
        days = "daily" if len(self.days) == 7 else ",".join(_DAYS[day][:3].title() for day in self.days)
        start, end = divmod(self.start, 60), divmod((self.start + self.minutes - 1) % 1440 + 1, 60)
        return f"{days} {start[0]:02}:{start[1]:02}-{end[0]:02}:{end[1]:02} {self.zone}"

    @classmethod
    def parse(cls, value: Any) -> "Window":
        line = text(value).replace("\u2013", "-")
        if not (found := re.fullmatch(rf"([A-Za-z, -]*?) *{_TIME} *- *{_TIME} *([\w/+-]*)", line, re.ASCII)):
            raise ValueError(f"{show(line)} is not a window. Write it as Sun 03:00-05:00 UTC")
        start, end = (int(found[group]) * 60 + int(found[group + 1]) for group in (2, 4))
        if (minutes := (end - start) % 1440 or 1440 * (end > start)) < _SHORTEST:
            raise ValueError(f"{show(line)} is shorter than {_SHORTEST} minutes. Make it longer")
        return cls(_days(found[1].lower()), start % 1440, minutes, _zone(found[6]))


def _day(word: str) -> int:
    for number, name in enumerate(_DAYS):
        if len(word) >= 3 and f"{name}s".startswith(word):
            return number
    raise ValueError(f"{show(word)} is not a day. Write days as Sun, as Sat,Sun or as Mon-Fri, or write daily")


def _days(typed: str) -> tuple[int, ...]:
    if typed.strip() in ("", "daily"):
        return tuple(range(7))
    days: set[int] = set()
    for part in re.split(r"[ ,]+", re.sub(r" *- *", "-", typed).strip(" ,")):
        first, dash, last = part.partition("-")
        days |= {(_day(first) + n) % 7 for n in range((_day(last if dash else first) - _day(first)) % 7 + 1)}
    return tuple(sorted(days))


@cache  # listing the zones opens each one's file, and every node's step reads the window
def _zone(typed: str) -> str:
    """A short name such as CET or EST is refused: some of those never follow summer time."""
    if typed.upper() == "UTC":
        return "UTC"
    for name in zoneinfo.available_timezones():
        if "/" in name and name.lower() == typed.lower():
            return name
    found = f"{show(typed)} is not a time zone" if typed else "names no time zone"
    raise ValueError(f"{found}. End it with UTC, or with a place such as Europe/Berlin")


TypedWindow = Annotated[str, BeforeValidator(lambda value: str(Window.parse(value)))]
