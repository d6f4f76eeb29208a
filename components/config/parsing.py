"""Turns plain settings into a checked config, and reports every mistake in them at once."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from pydantic import ValidationError

from . import checks, secrecy
from .block import fold, is_blank
from .errors import HOLDS_LOGIN, ConfigError, Problem, refuse, written_path
from .mistakes import explain, related, set_aside
from .stack import StackConfig
from .values import TOO_DEEP, is_too_deep

Check = Callable[[StackConfig], Iterable[Problem]]
_MOST_ROUNDS = 8


def no_more_checks(config: StackConfig) -> Iterable[Problem]:
    return ()


def refuse_deep_nesting(settings: Mapping[str, Any]) -> None:
    refuse(Problem(str(key), TOO_DEEP) for key, value in settings.items() if is_too_deep(value))


def _copied(value: Any) -> Any:
    """Copies the blocks, as unreadable fields are taken out of them."""
    if isinstance(value, Mapping):
        return {key: _copied(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_copied(inner) for inner in value]
    return value


def parse(settings: Mapping[str, Any], *, default_name: str | None = None, more: Check = no_more_checks) -> StackConfig:
    """Checks settings that are keyed as in a stack file, but without `keelyard:`. They hold no Outputs."""
    refuse_deep_nesting(settings)
    raw = {key: _copied(value) for key, value in settings.items() if fold(key) != "name" or not is_blank(value)}
    if default_name and "name" not in map(fold, raw):
        raw["name"] = default_name
    found: list[Problem] = []
    unreadable: list[list[str]] = []
    for path in list(secrecy.addresses_with_logins(raw)):
        found.append(Problem(written_path(path), HOLDS_LOGIN))
        unreadable.append([step for step in path if isinstance(step, str)])
        set_aside(raw, path, missing=False)
    for _ in range(_MOST_ROUNDS):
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
            return config
    raise ConfigError(found)
