"""Plain values as people type them: text, numbers, sizes, choices, lists and maps."""

import datetime as dt
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import AfterValidator, BeforeValidator, SecretStr, ValidatorFunctionWrapHandler, WrapValidator

from .block import fold, is_blank
from .errors import misspelt, show

K = TypeVar("K")
T = TypeVar("T")

MOST_ITEMS = 256
LONGEST_TEXT = 4096
LONGEST_DOCUMENT = 65536
DEEPEST = 32
TOO_DEEP = f"is nested deeper than the limit of {DEEPEST} levels. Flatten it"


def is_too_deep(value: Any, left: int = DEEPEST) -> bool:
    if isinstance(value, Mapping):
        value = list(value.values())
    return isinstance(value, list | tuple) and any(not left or is_too_deep(one, left - 1) for one in value)


def document(value: Any) -> str:
    """Reads text of several lines. It may be secret, so no message repeats it."""
    text = value.get_secret_value() if isinstance(value, SecretStr) else value
    if not isinstance(text, str):
        raise ValueError("must be text. Put it in quotes")
    if len(text) > LONGEST_DOCUMENT:
        raise ValueError(f"is {len(text)} characters long, and the limit is {LONGEST_DOCUMENT}")
    return text.replace("\r\n", "\n").strip()


def text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float):
        raise ValueError(f"YAML read this as the number {value}, which may have lost digits. Put it in quotes")
    line = document(value)
    if len(line) > LONGEST_TEXT:
        raise ValueError(f"is {len(line)} characters long, and the limit is {LONGEST_TEXT}")
    if not line.replace("\t", " ").isprintable():
        raise ValueError("holds a line break or an invisible character. Retype it on one line")
    return line


def matching(pattern: str, expected: str, *, lower: bool = False) -> Callable[[Any], str]:
    def tidy(value: Any) -> str:
        line = text(value).lower() if lower else text(value)
        if not re.fullmatch(pattern, line, re.ASCII):
            raise ValueError(f"{show(line)} is not {expected}")
        return line

    return tidy


def like(pattern: str, expected: str, *, lower: bool = False) -> BeforeValidator:
    return BeforeValidator(matching(pattern, expected, lower=lower))


def one_of(*choices: str, **synonyms: str) -> BeforeValidator:
    known = {fold(choice): choice for choice in choices} | synonyms

    def tidy(value: Any) -> str:
        if (word := fold(text(value))) in known:
            return known[word]
        guess = misspelt(word, choices)
        raise ValueError(f"{show(value)} is not one of {', '.join(choices)}" + (f". Try {guess}" if guess else ""))

    return BeforeValidator(tidy)


def between(low: int, high: int) -> BeforeValidator:
    def tidy(value: Any) -> int:
        digits = str(value).strip().removesuffix(".0")
        if not re.fullmatch(r"-?\d{1,30}", digits, re.ASCII):
            raise ValueError(f"{show(value)} is not a whole number. Give one from {low} to {high}")
        if not low <= int(digits) <= high:
            raise ValueError(f"{digits} is out of range. Give a number from {low} to {high}")
        return int(digits)

    return BeforeValidator(tidy)


def switch(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError(f"{show(value)} is neither true nor false. Use one of those")
    return word in ("true", "yes", "on", "1")


def size(*, bare_unit: str) -> BeforeValidator:
    """Reads a size, and gives it in MiB. As on Proxmox, G and GB mean GiB."""
    mebibytes = {"m": 1, "g": 1024, "t": 1024**2}

    def tidy(value: Any) -> int:
        found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *(?:([mgt])i?b?)?", str(value).strip().lower(), re.ASCII)
        amount = float(found[1]) * mebibytes[found[2] or bare_unit] if found else 0
        if not 512 <= amount <= 64 * 1024**2:
            raise ValueError(f"{show(value)} is not a size from 512MiB to 64TiB. Give it a unit, as in 8GiB")
        return int(amount)

    return BeforeValidator(tidy)


def _seconds(value: Any) -> int:
    found = re.fullmatch(r"(\d{1,6}) *(s|m|min|h|d)?", str(value).strip().lower(), re.ASCII)
    seconds = int(found[1]) * {"m": 60, "min": 60, "h": 3600, "d": 86400}.get(found[2], 1) if found else 0
    if not 1 <= seconds <= 86400:
        raise ValueError(f"{show(value)} is not a time from 1s to 24h. Write it as 90s, 5m or 1h")
    return seconds


def _seconds_with_unit(value: Any) -> int:
    if re.fullmatch(r"\d{1,6}", number := str(value).strip(), re.ASCII):
        remedy = f"Write {number}h for hours, {number}m for minutes or {number}s for seconds"
        raise ValueError(f"{number} has no unit. {remedy}")
    return _seconds(value)


def _day(value: Any) -> dt.date:
    """Pulumi reads a date without quotes as that day's midnight, and hands it over as Go prints a time."""
    line = text(str(value))
    midnight = r"[T ]00:00:00(?:Z|\+00:00| \+0000 UTC)?"
    found = re.fullmatch(rf"(\d{{4}})[-/.](\d\d?)[-/.](\d\d?)(?:{midnight})?", line, re.ASCII)
    if not found:
        raise ValueError(f"{show(line)} is not a date. Write the year, month and day, as in 2027-06-30")
    try:
        return dt.date(*map(int, found.groups()))
    except ValueError:
        raise ValueError(f"{show(line)} is no day of the calendar. Write the year, month and day") from None


@dataclass(frozen=True)
class Unit:
    """Marks a number that is typed with a unit. `sizes` says how many of it each unit is, largest first."""

    sizes: tuple[tuple[str, int], ...]

    def write(self, number: int) -> str:
        return next(f"{number // size}{unit}" for unit, size in self.sizes if number % size == 0)


IN_MEBIBYTES = Unit((("TiB", 1024**2), ("GiB", 1024), ("MiB", 1)))
IN_SECONDS = Unit((("h", 3600), ("m", 60), ("s", 1)))


def items(value: Any) -> Any:
    if isinstance(value, dict):
        raise ValueError("must be a list, as in [a, b]")
    listed = value if isinstance(value, list | tuple) else [value]
    if len(listed) > MOST_ITEMS:
        raise ValueError(f"has {len(listed)} items, and the limit is {MOST_ITEMS}")
    return [item for item in listed if not is_blank(item)]


def tree(value: Any) -> dict[str, Any]:
    """Reads settings that are passed on as they are: a map, or its YAML text."""
    try:
        if isinstance(value, str) and any(isinstance(t, yaml.AliasToken) for t in yaml.scan(document(value))):
            raise ValueError("uses a YAML alias. Write the value out")
        found = yaml.safe_load(document(value)) if isinstance(value, str) else value
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    except yaml.YAMLError:
        raise ValueError("is not valid YAML. Check its indentation and quotes") from None
    if not isinstance(found, dict):
        raise ValueError("must be a map, as in {key: value}")
    if is_too_deep(found):
        raise ValueError(TOO_DEEP)
    if len(written := json.dumps(found, default=str)) > LONGEST_DOCUMENT:
        raise ValueError(f"is longer than the limit of {LONGEST_DOCUMENT} characters")
    return dict(json.loads(written))


def _entries(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    if not isinstance(value, dict):
        raise ValueError("must be a map, as in {key: value}")
    if len(value) > MOST_ITEMS:
        raise ValueError(f"has {len(value)} entries, and the limit is {MOST_ITEMS}")
    entries = validate({key: "" if item is None else item for key, item in value.items()})
    if len(entries) < len(value):
        raise ValueError("has two keys that differ only in case, spaces or dashes. Keep one")
    return dict(sorted(entries.items()))


def _without_repeats(items: tuple[T, ...]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))


Text = Annotated[str, BeforeValidator(text)]
Secret = Annotated[SecretStr, BeforeValidator(text)]
Switch = Annotated[bool, BeforeValidator(switch)]
Seconds = Annotated[int, BeforeValidator(_seconds), IN_SECONDS]
Period = Annotated[int, BeforeValidator(_seconds_with_unit), IN_SECONDS]
Day = Annotated[dt.date, BeforeValidator(_day)]
Many = Annotated[tuple[T, ...], BeforeValidator(items), AfterValidator(_without_repeats)]
Map = Annotated[dict[K, T], WrapValidator(_entries)]
Counter = Annotated[int, between(0, 1_000_000)]  # a new value asks for new keys
