"""Reads a stack file, and reports every mistake in it at once."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pulumi
from pydantic import ValidationError

from ..state.private import is_secure, whole_config
from . import checks, kubelet
from .block import fold, is_blank
from .errors import ConfigError, Problem, refuse
from .inputs import Resolved
from .kubernetes import tree
from .mistakes import explain, related, set_aside
from .source import StackFile, misspelt_prefixes
from .stack import StackConfig
from .values import TOO_DEEP, is_too_deep

NAMESPACE = "keelyard"

_Check = Callable[[StackConfig], Iterable[Problem]]
_PUBLIC: list[StackConfig] = []
_READ: list[StackConfig] = []
_SLIPS: list[tuple[StackConfig, Problem]] = []
_SOURCES: list[tuple[StackConfig, pulumi.Resource]] = []


def _own_keys() -> dict[str, str]:
    return {key: value for key, value in whole_config().items() if key.lower().startswith(f"{NAMESPACE}:")}


def load() -> StackConfig:
    """The `keelyard:` settings of the current stack."""
    return load_with(None, {}, checks.credentials)


def _own_settings() -> dict[str, Any]:
    named = ((key.partition(":")[2], value) for key, value in _own_keys().items())
    return {key: _decode(key, value) for key, value in named}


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
    file = StackFile.in_use(pulumi.get_stack(), merged) if settings is None else None
    ignored = [*misspelt_prefixes(whole_config()), *(file.ignored_keys() if file else ())]
    try:
        config = _parse(merged, pulumi.get_stack(), more)
    except ConfigError as error:
        raise ConfigError([*ignored, *error.problems]) from None

    def reads_the_same(retyped: dict[str, Any]) -> bool:
        try:
            return _parse(retyped, pulumi.get_stack(), lambda config: ()) == config
        except ConfigError:
            return False

    _READ.extend([config] if file else [])
    _SLIPS.extend((config, slip) for slip in (*ignored, *(file.misread_values(reads_the_same) if file else ())))
    secure = filter(is_secure, _own_keys())
    if settings is None and not any(fold(key.partition(":")[2]) in ("kubernetes", "pools") for key in secure):
        _PUBLIC.append(config)
    return config


def node_settings_are_public(config: StackConfig) -> bool:
    """Whether they stand in the stack file with no `secure:`. Of settings from code, nobody can tell."""
    return any(config is known for known in _PUBLIC)


def file_was_read(config: StackConfig) -> bool:
    return any(config is known for known in _READ)


def slips_in(config: StackConfig) -> list[Problem]:
    """Mistakes that format 1 let pass. Only a stack's history can tell whether to refuse them."""
    blocks = {"kubernetes": config.kubernetes.kubelet} | {
        f"pools.{n}": pool.kubelet for n, pool in config.pools.items()
    }
    allowed = config.kubernetes.new_kubelet_fields
    unknown = (slip for path, block in blocks.items() for slip in kubelet.unknown(block, f"{path}.kubelet", allowed))
    return [*(slip for known, slip in _SLIPS if known is config), *unknown]


def sources_of(config: StackConfig) -> list[pulumi.Resource]:
    """The resources whose Outputs were among its settings."""
    return [source for known, source in _SOURCES if known is config]


def _decode(key: str, value: str) -> Any:
    """Pulumi hands over each top-level value as text: a block as JSON, or as it was typed to `pulumi new`."""
    if value.lstrip()[:1] not in ("{", "[") and value != "null":
        return value
    for read in (json.loads, tree):
        try:
            return read(value)
        except (ValueError, RecursionError) as error:
            if isinstance(error, RecursionError) or str(error) == TOO_DEEP:
                raise ConfigError([Problem(key, TOO_DEEP)]) from None
    return value


def parse(settings: Mapping[str, Any], *, default_name: str | None = None) -> StackConfig:
    """Turns settings, keyed as in a stack file but without `keelyard:`, into a checked config.

    It waits for any value that is an Output.
    """
    return _parse(settings, default_name, lambda config: ())


def _parse(settings: Mapping[str, Any], default_name: str | None, more: _Check) -> StackConfig:
    refuse(Problem(str(key), TOO_DEEP) for key, value in settings.items() if is_too_deep(value))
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
            explained = [explain(details) for details in error.errors()]
            earlier = list(unreadable)
            found += [p for p, meant in explained if not any(related(meant, path) for path in earlier)]
            unreadable += [meant for _, meant in explained]
            for details in error.errors():
                set_aside(raw, details["loc"], missing=details["type"] == "missing")
        else:
            named = {problem.path for problem in found}
            refuse([*found, *checks.problems(config, unreadable), *(p for p in more(config) if p.path not in named)])
            _SOURCES.extend((config, source) for source in resolved.sources)
            return config
    raise ConfigError(found)
