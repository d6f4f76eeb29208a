"""Reads and writes Protocol Buffers by field number, as api/machine/machine.proto has them."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

_VARINT, _BYTES = 0, 2


def _read_varint(stream: Iterator[int], first: int) -> int:
    value, shift, byte = first & 127, 7, first
    while byte & 128:
        byte = next(stream)
        value, shift = value | (byte & 127) << shift, shift + 7
    return value


def read(message: bytes) -> dict[int, list[Any]]:
    """Returns each field's values. One that has its default is not sent, and gives an empty list."""
    fields: dict[int, list[Any]] = defaultdict(list)
    stream = iter(message)
    for byte in stream:
        number, kind = divmod(_read_varint(stream, byte), 8)
        value = _read_varint(stream, next(stream))
        fields[number].append(value if kind == _VARINT else bytes(next(stream) for _ in range(value)))
    return fields


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + _varint(value // 128)


def field(number: int, value: bytes | str) -> bytes:
    content = value.encode() if isinstance(value, str) else value
    return _varint(number * 8 + _BYTES) + _varint(len(content)) + content
