"""Labels and taints, held to Kubernetes' own rules."""

import re
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, PlainValidator

from .block import fold
from .errors import show
from .values import matching, text

_WORD = r"[a-zA-Z0-9]([-\w.]{0,61}[a-zA-Z0-9])?"
_PREFIX = r"(?=[^/]{1,253}/)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/"
_RULE = "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
_EFFECTS = {fold(effect): effect for effect in ("NoSchedule", "PreferNoSchedule", "NoExecute")}

_any_key = matching(f"({_PREFIX})?{_WORD}", f"a valid key. Use an optional prefix.example/ and {_RULE}")
_any_value = matching(f"({_WORD})?", f"a valid value. Use {_RULE}")


def _value(value: Any) -> str:
    if date := re.fullmatch(r"(\d{4}-\d\d-\d\d)( 00:00:00 \+0000 UTC)", str(value)):
        raise ValueError(f'YAML read this as a date and a time. Put it in quotes, as in "{date[1]}"')
    return _any_value(value)


def _key(value: Any) -> str:
    key = _any_key(value)
    if key.startswith("keelyard/") or key in ("kubernetes.io/hostname", "node-role.kubernetes.io/control-plane"):
        raise ValueError(f"{key} is set by Keelyard or Kubernetes. Remove it")
    return key


class Taint(NamedTuple):
    key: str
    value: str
    effect: str

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"

    def as_object(self) -> dict[str, str]:
        return {field: value for field, value in self._asdict().items() if value}


def _taint(typed: Any) -> Taint:
    if isinstance(typed, dict) and typed.keys() <= set(Taint._fields):
        typed = Taint(*(text(typed.get(field, "")) for field in Taint._fields))
    line = text(str(typed))
    found = re.fullmatch(r"([^=:]+)(?:=([^=:]*))?:([^=:]+)", line)
    if not found or fold(found[3]) not in _EFFECTS:
        effects = ", ".join(_EFFECTS.values())
        raise ValueError(f"{show(line)} is not a taint. Write key=value:Effect or key:Effect, with one of {effects}")
    return Taint(_key(found[1]), _value(found[2] or ""), _EFFECTS[fold(found[3])])


CONTROL_PLANE_TAINT = Taint("node-role.kubernetes.io/control-plane", "", "NoSchedule")

LabelKey = Annotated[str, BeforeValidator(_key)]
LabelValue = Annotated[str, BeforeValidator(_value)]
TypedTaint = Annotated[Taint, PlainValidator(_taint, json_schema_input_type=str)]
