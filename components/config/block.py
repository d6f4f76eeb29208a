"""The base of every block of the stack file."""

import re
import typing
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo

from .errors import show


def fold(key: object) -> str:
    """Makes one key of `podCidr`, `pod_cidr`, `pod-cidr` and `PodCIDR`."""
    return re.sub(r"[\s_-]", "", str(key)).lower()


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


class Block(BaseModel):
    """Frozen, strict about unknown keys, and lenient about how the known ones are spelt."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=to_camel,
        validate_by_name=True,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
    )

    @classmethod
    def keyed_fields(cls) -> dict[str, FieldInfo]:
        """Returns the fields by their keys in the stack file."""
        return {field.alias or name: field for name, field in cls.model_fields.items()}

    @classmethod
    def spellings(cls) -> dict[str, str]:
        return {fold(key): key for key in cls.keyed_fields()}

    @model_validator(mode="before")
    @classmethod
    def _respell(cls, block: Any) -> Any:
        if is_blank(block):
            return {}
        if not isinstance(block, dict):
            return block
        spellings = cls.spellings()
        typed: dict[str, str] = {}
        for key in block:
            proper = spellings.get(fold(key), str(key))
            if proper in typed:
                raise ValueError(f"{show(typed[proper])} and {show(key)} are the same key. Keep one")
            typed[proper] = key
        known = set(spellings.values())
        return {proper: block[key] for proper, key in typed.items() if proper not in known or not is_blank(block[key])}


def blocks_in(annotation: Any) -> Iterator[type[Block]]:
    if isinstance(annotation, type) and issubclass(annotation, Block):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from blocks_in(argument)


def is_map(annotation: Any) -> bool:
    """Says whether its keys are names that the user chooses."""
    return typing.get_origin(annotation) is dict or any(map(is_map, typing.get_args(annotation)))
