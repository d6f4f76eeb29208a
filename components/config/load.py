"""Reads a stack file, and reports every mistake in it at once."""

import json
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import Any

import pulumi
from pydantic import ValidationError

from ..state.private import is_secure, whole_config
from . import checks, kubelet, secrecy
from .block import fold, is_blank
from .encryption import Encryption
from .errors import HOLDS_LOGIN, ConfigError, Problem, refuse, written_path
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


def _secure_blocks(holds_secret: Callable[[str], bool]) -> set[str]:
    return {key.partition(":")[2] for key in _own_keys() if holds_secret(key)}


def for_stack(name: str, secure_keys: Container[str]) -> StackConfig:
    """As `load`, for a process that Pulumi did not start. It leaves tokens and encryption to the next `pulumi up`."""
    own = _own_settings()
    try:
        return parse(own, default_name=name)
    except ConfigError as error:
        encryption = Encryption(own, _secure_blocks(lambda key: key in secure_keys))
        raise ConfigError(map(encryption.censored, error.problems)) from None


def _overridden(settings: Mapping[str, Any], overrides: Mapping[tuple[str, str], Any]) -> dict[str, Any]:
    merged = dict(settings)
    for (block, key), value in overrides.items():
        typed = next((name for name in merged if fold(name) == block), block)
        if isinstance(inner := merged.get(typed) or {}, Mapping):
            merged[typed] = {name: kept for name, kept in inner.items() if fold(name) != fold(key)} | {key: value}
        elif isinstance(inner, pulumi.Output):
            raise ConfigError([Problem(block, f"is one Output, so {key} can't be set in it. Put {key} in that Output")])
    return merged


def _parse_own(encryption: Encryption, settings: Mapping[str, Any], stack: str, more: _Check) -> StackConfig:
    """Parses the stack's own config, where it also matters how each value is kept."""
    refuse(Problem(key, TOO_DEEP) for key, value in encryption.settings.items() if is_too_deep(value))
    if encryption.file:
        refuse(encryption.file.blocks_as_text())
    plain = list(encryption.plain_credentials())
    if exposed := encryption.exposed_settings():
        raise ConfigError([*exposed, *plain])
    try:
        config = _parse(settings, stack, more)
    except ConfigError as error:
        named = {fold(problem.path) for problem in plain}
        others = [encryption.censored(problem) for problem in error.problems if fold(problem.path) not in named]
        raise ConfigError([*plain, *others]) from None
    refuse([*encryption.exposed_elsewhere(), *plain])
    return config


def _under_the_projects_name() -> Iterator[Problem]:
    """Yields the blocks that `pulumi config set --path` gave the project's prefix, as it was given none."""
    project = pulumi.get_project()
    for key, value in whole_config().items():
        prefix, _, name = key.partition(":")
        if prefix != project or prefix.lower() == NAMESPACE or fold(name) not in StackConfig.spellings():
            continue
        paths = [path for path, _ in secrecy.leaves(_decode(name, value), (name,))]
        if paths and all(len(path) > 1 and secrecy.is_setting(path) for path in paths):
            remedy = f"Run `pulumi config rm {key}`, and set it again with {NAMESPACE}: before the path"
            yield Problem(key, f"is ignored, as its prefix is not {NAMESPACE}. {remedy}")


def load_with(
    settings: Mapping[str, Any] | None, overrides: Mapping[tuple[str, str], Any], more: _Check = lambda config: ()
) -> StackConfig:
    """`settings`, or else the stack's own, with some keys of their blocks set anew."""
    stack, secure, file = pulumi.get_stack(), _secure_blocks(is_secure), None
    ignored = list(misspelt_prefixes(whole_config()))
    try:
        if settings is None:
            own = _own_settings()
            file = StackFile.in_use(stack, own)
            ignored += [*_under_the_projects_name(), *(file.ignored_keys() if file else ())]
            encryption = Encryption(own, secure, file, pulumi.get_project())
            config = _parse_own(encryption, _overridden(own, overrides), stack, more)
        else:
            config = _parse(_overridden(settings, overrides), stack, more)
    except ConfigError as error:
        raise ConfigError([*ignored, *error.problems]) from None

    def reads_the_same(retyped: dict[str, Any]) -> bool:
        try:
            return _parse(_overridden(retyped, overrides), stack, lambda config: ()) == config
        except ConfigError:
            return False

    _READ.extend([config] if file else [])
    _SLIPS.extend((config, slip) for slip in (*ignored, *(file.misread_values(reads_the_same) if file else ())))
    if settings is None and not any(fold(block) in ("kubernetes", "pools") for block in secure):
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
    """Pulumi hands over each top-level value as text: a block as JSON, or as it was typed if it is in quotes."""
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
    for path in list(secrecy.addresses_with_logins(raw)):
        found.append(Problem(written_path(path), HOLDS_LOGIN))
        unreadable.append([step for step in path if isinstance(step, str)])
        set_aside(raw, path, missing=False)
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
