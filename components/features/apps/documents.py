"""Reads YAML as kubectl and Helm do. It may hold secrets, so no message repeats it."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

LARGEST = 16 << 20
_MOST_VALUES, _DEEPEST = 1_000_000, 100


class _Loader(yaml.SafeLoader):
    """Python's YAML would make a date of `2027-01-31` and a number of `22:22`, and would refuse a bare `=`."""

    def text(self, node: yaml.ScalarNode) -> object:
        return node.value

    def integer(self, node: yaml.ScalarNode) -> object:
        return node.value if ":" in node.value else self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.integer)
for _tag in ("timestamp", "value", "binary"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.text)
_Loader.add_implicit_resolver("tag:yaml.org,2002:int", re.compile(r"0o[0-7]+$"), ["0"])  # as in a file's mode


class _QuickLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Reads the same with libyaml, where there is one. Deep nesting would crash that, so users' files don't get it."""

    yaml_constructors = _Loader.yaml_constructors
    yaml_implicit_resolvers = _Loader.yaml_implicit_resolvers


def parse_rendered(text: str) -> Any:
    """Parses one document that Helm has rendered and installed."""
    return yaml.load(text, _QuickLoader)


def _check_size(documents: list[Any]) -> None:
    """With aliases, a small file can stand for billions of values, or hold itself."""
    left, level = _MOST_VALUES, documents
    for _ in range(_DEEPEST):
        inner = [one.values() if isinstance(one, dict) else one for one in level if isinstance(one, dict | list)]
        if (left := left - sum(map(len, inner))) < 0:
            raise ValueError(f"stands for more values than the limit of {_MOST_VALUES}. Split it, or use fewer aliases")
        if not (level := [value for values in inner for value in values]):
            return
    raise RecursionError


def _parsed(file: Path) -> list[Any]:
    content, is_json = file.read_bytes(), file.suffix.lower() == ".json"
    try:
        return [json.loads(content)] if is_json else list(yaml.load_all(content, _Loader))
    except json.JSONDecodeError as error:
        raise ValueError(f"is not valid JSON, at line {error.lineno}. Check its commas and quotes") from None
    except (yaml.YAMLError, ValueError, LookupError) as error:  # the last two are from a value that defies its tag
        mark = getattr(error, "problem_mark", None)
        where = f", at line {mark.line + 1}" if mark else ""
        raise ValueError(f"is not valid YAML{where}. Check its indentation, tabs, quotes, anchors and tags") from None


def documents(file: Path) -> list[Any]:
    """Raises a ValueError that continues a sentence which starts with the file's name."""
    try:
        if file.stat().st_size > LARGEST:
            raise ValueError(f"is larger than the limit of {LARGEST >> 20} MiB. Split it")
        found = [document for document in _parsed(file) if document is not None]
        _check_size(found)
        return list(json.loads(json.dumps(found, default=sorted)))
    except OSError as error:
        raise ValueError(f"can't be read: {error.strerror}. A path starts at the folder of Pulumi.yaml") from None
    except RecursionError:
        raise ValueError(f"is nested deeper than the limit of {_DEEPEST} levels. Flatten it") from None
