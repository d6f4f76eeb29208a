"""Says which settings must be secrets, and which may be.

A field of the type SecretStr must be one. The settings in `KEPT_SECRET` may be. The state shows all others, so a new
setting can't be a secret until it is listed here.
"""

import re
import typing
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pydantic import SecretStr

from .block import Block, blocks_in, fold, is_blank, is_map
from .stack import StackConfig

Path = tuple[str | int, ...]

CREDENTIAL_ENDINGS = ("password", "token", "apikey", "clientsecret")

# Each stands for all that is below it. tests/recorded/test_secrets.py looks for each in the state.
KEPT_SECRET = (
    "apps.charts.*.values",
    "backup.s3",
    "ingress.defaultCertificate",
    "kubernetes.apiServer.extraArgs",
    "kubernetes.controllerManager.extraArgs",
    "kubernetes.etcd.extraArgs",
    "kubernetes.kubelet",
    "kubernetes.registries.*.username",
    "kubernetes.scheduler.extraArgs",
    "pools.*.kubelet",
)
# Keelyard reads these two flags itself, and puts their values in other resources.
SHOWN_FLAGS = ("quota-backend-bytes", "service-node-port-range")

PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----")
_PASSWORD_IN_URL = re.compile(r"://[^/\s:]*:[^/\s${][^/\s]*@")  # `$` and `{` begin a reference to one
_LOGIN_IN_URL = re.compile(r"://([^/]*|[^/]*:.*)@(?!sha256:)")  # the password may hold a slash


class _Setting(NamedTuple):
    name: str  # such as pools.*.labels
    annotation: Any


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Yields each plain value that is set, with its path."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from leaves(inner, (*path, str(key)))
    elif isinstance(value, list | tuple):
        for index, inner in enumerate(value):
            yield from leaves(inner, (*path, index))
    elif not is_blank(value):
        yield path, value


def _setting_at(path: Path) -> _Setting | None:
    block: type[Block] | None = StackConfig
    names, annotation = [], None
    steps = (step for step in path if isinstance(step, str))
    while block and (step := next(steps, None)) is not None:
        key = block.spellings().get(fold(step))
        if key is None:
            return None
        names.append(key)
        annotation = block.keyed_fields()[key].annotation
        block = next(blocks_in(annotation), None)
        if block and is_map(annotation) and next(steps, None) is not None:
            names.append("*")
    return _Setting(".".join(names), annotation)


def _holds_secret_text(annotation: Any) -> bool:
    return annotation is SecretStr or any(map(_holds_secret_text, typing.get_args(annotation)))


def credentials(block: type[Block] = StackConfig, prefix: str = "") -> Iterator[str]:
    """Yields the name of each field that must be a secret."""
    for key, field in block.keyed_fields().items():
        if _holds_secret_text(field.annotation):
            yield prefix + key
        for inner in blocks_in(field.annotation):
            yield from credentials(inner, f"{prefix}{key}.*." if is_map(field.annotation) else f"{prefix}{key}.")


def is_setting(path: Path) -> bool:
    """Says whether the models know each key on the way."""
    return _setting_at(path) is not None


def may_be_secret(path: Path) -> bool:
    """Says whether a secret at this path stays out of the plain state and of previews."""
    setting = _setting_at(path)
    if setting is None or fold(path[-1]) in map(fold, SHOWN_FLAGS):
        return False
    is_listed = any(f"{setting.name}.".startswith(f"{kept}.") for kept in KEPT_SECRET)
    return is_listed or _holds_secret_text(setting.annotation)


def is_credential(path: Path, value: Any) -> bool:
    """Says whether a value must be a secret. A chart's values and the like have no model, so there its looks decide."""
    setting = _setting_at(path)
    if setting and _holds_secret_text(setting.annotation):
        return True
    text = str(value)
    if text.lower() in ("true", "false") or not may_be_secret(path):
        return False
    names_a_key = any(fold(key).endswith("secretkeys") for key in path)  # of a Secret that exists
    is_named_so = fold(path[-1]).endswith(CREDENTIAL_ENDINGS) and isinstance(value, str | int) and not names_a_key
    return is_named_so or bool(PRIVATE_KEY.search(text) or _PASSWORD_IN_URL.search(text))


def addresses_with_logins(settings: Mapping[str, Any]) -> Iterator[Path]:
    """Yields the settings that the state would show, and that hold an address with a user name or password."""
    for path, value in leaves(settings):
        if isinstance(value, str) and _LOGIN_IN_URL.search(value) and is_setting(path) and not may_be_secret(path):
            yield path
