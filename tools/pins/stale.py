"""Why a pin is stale. Each check gives its reasons, and none for a pin that is current."""

import datetime as dt
import re
from collections.abc import Collection, Iterator

from components.pins import Key, Release

from . import ask

_KEY_NOTICE = dt.timedelta(days=30)
_MINOR_NOTICE = dt.timedelta(days=90)


def _numbers(tag: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", tag)]


def _newer(tag: str, tags: Collection[str], *, patches_only: bool = False) -> Iterator[str]:
    """Only tags of the same shape count, which leaves out release candidates and other systems' builds."""
    if tag not in tags:
        yield "there is no such tag"
    shape, own = re.sub(r"\d+", "0", tag), _numbers(tag)
    newer = sorted((t for t in tags if re.sub(r"\d+", "0", t) == shape and _numbers(t) > own), key=_numbers)
    patches = [t for t in newer if _numbers(t)[:2] == own[:2]]
    if newest := dict.fromkeys(patches[-1:] + ([] if patches_only else newer[-1:])):
        yield f"newer: {', '.join(newest)}"


def image(name: str, *, patches_only: bool = False) -> Iterator[str]:
    repository, _, tag = name.rpartition(":")
    yield from _newer(tag, ask.image_tags(repository), patches_only=patches_only)


def release(pin: Release) -> Iterator[str]:
    tags = ask.git_tags(pin.repository)
    yield from _newer(pin.tag, tags, patches_only=pin.patches_only)
    if pin.commit and tags.get(pin.tag, pin.commit) != pin.commit:
        yield f"the tag is at {tags[pin.tag]}, not at the pinned commit"


def key(pin: Key, today: dt.date) -> Iterator[str]:
    keys = ask.key_expiries(pin.url)
    if pin.fingerprint not in keys:
        yield f"{pin.url} holds only {', '.join(keys)}"
    elif (expiry := keys[pin.fingerprint]) and expiry <= today + _KEY_NOTICE:
        yield f"the copy at {pin.url} {'expired' if expiry < today else 'expires'} on {expiry}"


def minor(end_of_life: dt.date | None, today: dt.date) -> Iterator[str]:
    if not end_of_life:
        yield "it has no date under end_of_life"
    elif end_of_life <= today + _MINOR_NOTICE:
        yield f"its end of life is on {end_of_life}"
