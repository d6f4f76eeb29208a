"""Reads a stack file, and reports every mistake in it at once."""

import copy
import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import pulumi
from pydantic import ValidationError
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from .. import sites
from ..state.private import is_secure, whole_config
from . import checks
from .block import Block, blocks_in, fold, is_blank
from .errors import ConfigError, Problem, nearest, refuse
from .inputs import Resolved
from .kubernetes import tree
from .stack import StackConfig

NAMESPACE = "keelyard"

_Path = tuple[str | int, ...]
_Check = Callable[[StackConfig], Iterable[Problem]]
_PUBLIC: list[StackConfig] = []
_SOURCES: list[tuple[StackConfig, pulumi.Resource]] = []

# Put in place of a required field that is unreadable, so that the other checks can still run.
_PLACEHOLDERS: dict[_Path, Any] = {
    ("name",): "cluster",
    ("pools",): {},
    ("kubernetes",): {},
    ("kubernetes", "version"): "1.37.0",
}


def _own_keys() -> dict[str, str]:
    return {key: value for key, value in whole_config().items() if key.lower().startswith(f"{NAMESPACE}:")}


def load() -> StackConfig:
    """The `keelyard:` settings of the current stack."""
    return load_with(None, {}, checks.credentials)


def _own_settings() -> dict[str, Any]:
    return {key.partition(":")[2]: _decode(value) for key, value in _own_keys().items()}


def for_stack(name: str) -> StackConfig:
    """As `load`, for a process that Pulumi did not start. It asks for no cloud's token."""
    return parse(_own_settings(), default_name=name)


def load_with(
    settings: Mapping[str, Any] | None, overrides: Mapping[tuple[str, str], Any], more: _Check = lambda config: ()
) -> StackConfig:
    """`settings`, or else the stack's own, with some keys of their blocks set anew."""
    merged = dict(_own_settings() if settings is None else settings)
    for (block, key), value in overrides.items():
        typed = next((name for name in merged if fold(name) == block), block)
        if isinstance(inner := merged.get(typed) or {}, Mapping):
            merged[typed] = {name: kept for name, kept in inner.items() if fold(name) != fold(key)} | {key: value}
        elif isinstance(inner, pulumi.Output):
            raise ConfigError([Problem(block, f"is one Output, so {key} can't be set in it. Put {key} in that Output")])
    config = _parse(merged, pulumi.get_stack(), more)
    secure = filter(is_secure, _own_keys())
    if settings is None and not any(fold(key.partition(":")[2]) in ("kubernetes", "pools") for key in secure):
        _PUBLIC.append(config)
    return config


def node_settings_are_public(config: StackConfig) -> bool:
    """Whether they stand in the stack file with no `secure:`. Of settings from code, nobody can tell."""
    return any(config is known for known in _PUBLIC)


def sources_of(config: StackConfig) -> list[pulumi.Resource]:
    """The resources whose Outputs were among its settings."""
    return [source for known, source in _SOURCES if known is config]


def _decode(value: str) -> Any:
    """Pulumi hands over each top-level value as text: a block as JSON, or as it was typed to `pulumi new`."""
    if value.lstrip()[:1] not in ("{", "[") and value != "null":
        return value
    for read in (json.loads, tree):
        with suppress(ValueError, RecursionError):
            return read(value)
    return value


def parse(settings: Mapping[str, Any], *, default_name: str | None = None) -> StackConfig:
    """Turns settings, keyed as in a stack file but without `keelyard:`, into a checked config.

    It waits for any value that is an Output.
    """
    return _parse(settings, default_name, lambda config: ())


def _parse(settings: Mapping[str, Any], default_name: str | None, more: _Check) -> StackConfig:
    resolved = Resolved(settings)
    refuse(resolved.problems)
    raw = {key: value for key, value in resolved.settings.items() if fold(key) != "name" or not is_blank(value)}
    if default_name and "name" not in map(fold, raw):
        raw["name"] = default_name
    found: list[Problem] = []
    unreadable: list[list[str]] = []
    for _ in range(8):
        try:
            config = StackConfig.model_validate(raw)
        except ValidationError as error:
            explained = [_explain(details) for details in error.errors()]
            earlier = list(unreadable)
            found += [p for p, meant in explained if not any(_related(meant, path) for path in earlier)]
            unreadable += [meant for _, meant in explained]
            for details in error.errors():
                _set_aside(raw, details["loc"], missing=details["type"] == "missing")
        else:
            named = {problem.path for problem in found}
            refuse([*found, *checks.problems(config, unreadable), *(p for p in more(config) if p.path not in named)])
            _SOURCES.extend((config, source) for source in resolved.sources)
            return config
    raise ConfigError(found)


def _related(one: list[str], other: list[str]) -> bool:
    return all(a == b for a, b in zip(one, other, strict=False))


def _block_at(path: _Path) -> type[Block]:
    block: type[Block] = StackConfig
    steps = iter(path)
    for step in steps:
        field = next(field for name, field in block.model_fields.items() if to_camel(name) == step)
        block = next(blocks_in(field.annotation))
        if step in ("pools", "hosts"):
            next(steps)  # a name that the user chose
    return block


def _explain(details: ErrorDetails) -> tuple[Problem, list[str]]:
    """The problem, and the path of the field that was meant."""
    path = meant = tuple(step for step in details["loc"] if step != "[key]")
    if details["type"] == "extra_forbidden":
        known = _block_at(path[:-1]).spellings().values()
        guess = nearest(str(path[-1]), known)
        message = (
            f"is not a known key. Did you mean {guess}?" if guess else f"is not one of the keys {', '.join(known)}"
        )
        if len(path) == 1 and "." in str(path[0]):
            message = "is one key with dots in it. Remove it, and set it with `pulumi config set --path`"
        meant = (*path[:-1], guess or path[-1])
    elif details["type"] == "missing":
        field = next(f for name, f in _block_at(path[:-1]).model_fields.items() if to_camel(name) == path[-1])
        message = f"is missing. {field.description}".rstrip(".")
    elif isinstance(details["input"], str) and ":\u00a0" in details["input"]:
        message = "has a non-breaking space after a colon, so YAML read it as text. Type a plain space"
    elif details["type"] == "model_type":
        message = f"must be a block, with keys among {', '.join(_block_at(path).spellings().values())}"
    else:
        message = details["msg"].removeprefix("Value error, ")
    written = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:70]}" for step in path)[1:]
    return Problem(ascii(written)[1:-1] if not written.isprintable() else written or "config", message), [
        *map(str, meant)
    ]


def _set_aside(raw: Any, path: _Path, *, missing: bool) -> None:
    """Takes an unreadable field out, or the whole block that lacks a required one."""
    of_sites = (((kind.name, key), value) for kind in sites.kinds() for key, value in kind.placeholders.items())
    placeholder = dict([*_PLACEHOLDERS.items(), *of_sites]).get(path)
    steps = [step for step in path if isinstance(step, str) and step != "[key]"]
    if missing and placeholder is None:
        steps.pop()
    for depth, step in enumerate(steps, 1):
        keys = [step] if step in raw else [key for key in raw if fold(key) == fold(step)]
        if depth < len(steps) and keys and isinstance(raw[keys[0]], dict):
            raw = raw[keys[0]]
            continue
        for key in keys:
            del raw[key]
        if placeholder is not None and depth == len(steps):
            raw[step] = copy.deepcopy(placeholder)
        return
