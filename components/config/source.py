"""The stack file's own text. Pulumi hands over only what is under `config:`, with its numbers already read."""

import copy
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Self

import pulumi
import yaml

from .block import fold
from .errors import Problem
from .stack import StackConfig
from .values import DEEPEST

_PREFIX = "keelyard"
_MOST_TRIED = 100
_NO_NUMBER = r"(?i)\d{4}-\d\d?-\d|(~|null|yes|no|on|off|\d+(:\d+)+)$"
_Path = tuple[str | int, ...]


def misspelt_prefixes(keys: Iterable[str]) -> Iterator[Problem]:
    for key in keys:
        prefix, _, name = key.partition(":")
        is_near = 0.8 <= SequenceMatcher(None, prefix.lower(), _PREFIX).ratio() < 1 and len(prefix) <= len(_PREFIX) + 1
        if is_near and prefix != pulumi.get_project() and fold(name) in StackConfig.spellings():
            yield Problem(key, f"is ignored, as its prefix is not {_PREFIX}. Write {_PREFIX}:{name}")


def _entries(node: yaml.Node | None) -> dict[str, tuple[yaml.Node, yaml.Node]]:
    if not isinstance(node, yaml.MappingNode):
        return {}
    yaml.SafeLoader("").flatten_mapping(node)  # for `<<`
    return {str(key.value): (key, value) for key, value in node.value}


def _scalars(node: yaml.Node | None, value: Any, path: _Path) -> Iterator[tuple[_Path, yaml.ScalarNode, Any]]:
    """Each scalar as it was typed, with what Pulumi made of it."""
    if isinstance(node, yaml.ScalarNode) and isinstance(value, dict) and node.value.lstrip().startswith("{"):
        # `pulumi new` keeps a block as the text that was typed.
        yield from _scalars(yaml.compose("\n" * node.start_mark.line + node.value, yaml.SafeLoader), value, path)
    elif isinstance(node, yaml.ScalarNode):
        yield path, node, value
    elif len(path) > DEEPEST:
        return
    elif isinstance(node, yaml.SequenceNode) and isinstance(value, list):
        for index, (inner, item) in enumerate(zip(node.value, value, strict=False)):
            yield from _scalars(inner, item, (*path, index))
    elif isinstance(value, dict):
        for key, (_, inner) in _entries(node).items():
            if key in value:
                yield from _scalars(inner, value[key], (*path, key))


def _as_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _could_become(typed: str, value: Any) -> bool:
    """Whether Go's YAML or Python's may have made the value of that text."""
    if isinstance(value, dict | list | None) or fold(typed) == fold(_as_text(value)) or re.match(_NO_NUMBER, typed):
        return True
    for read in (float, partial(int, base=0), partial(int, base=8)):
        with suppress(ValueError, OverflowError):
            if float(read(typed.replace("_", ""))) == float(value):
                return True
    return False


def _may_differ(path: _Path, typed: str, value: Any) -> bool:
    steps = [fold(step) for step in path]
    is_token = steps[:2] in (["maintenance", "reboot"], ["maintenance", "rebuild"])  # quotes would make it a new one
    if typed == _as_text(value) or isinstance(value, dict | list | None) or is_token:
        return False
    block = steps[2:3] if steps[0] == "pools" else steps[1:3]
    if isinstance(value, bool) or typed.lower() in ("true", "false"):
        return block in (["labels"], ["taints"])
    if {"kubelet", "auditpolicy"} & {*block}:  # there a number stays one
        return typed.isdecimal() and _as_text(value) != typed.lstrip("0").rjust(1, "0")
    return True


@dataclass(frozen=True)
class StackFile:
    name: str
    documents: list[yaml.Node]
    settings: dict[str, Any]  # as Pulumi handed them over

    @classmethod
    def in_use(cls, stack: str, settings: dict[str, Any]) -> Self | None:
        """None if it does not hold these settings: Pulumi doesn't say when `--config-file` names another file."""
        start = Path(pulumi.get_root_directory() or Path.cwd())
        projects = (path for folder in (start, *start.parents) for path in sorted(folder.glob("Pulumi.y*ml")))
        if not (project := next((path for path in projects if path.stem == "Pulumi"), None)):
            return None
        try:
            folder = project.parent / (yaml.safe_load(project.read_bytes()).get("stackConfigDir") or "")
            path = folder / f"Pulumi.{stack}{project.suffix}"
            text = path.read_bytes().replace(b"\t", b" ")  # Go's YAML takes a tab where Python's doesn't
            file = cls(path.name, list(yaml.compose_all(text, yaml.SafeLoader)), settings)
            agrees = all(_could_become(node.value, value) for _, node, value in file._all())
        except (OSError, yaml.YAMLError, RecursionError):
            return None
        return file if agrees and file._own().keys() <= settings.keys() else None

    def _own(self) -> dict[str, yaml.Node]:
        _, config = _entries(next(iter(self.documents), None)).get("config", (None, None))
        keys = {key: value for key, (_, value) in _entries(config).items()}
        return {key.rpartition(":")[2]: keys[key] for key in keys if key.rpartition(":")[0].lower() in ("", _PREFIX)}

    def _all(self) -> Iterator[tuple[_Path, yaml.ScalarNode, Any]]:
        for key, node in self._own().items():
            yield from _scalars(node, self.settings.get(key), (key,))

    def _line(self, node: yaml.Node) -> str:
        return f"line {node.start_mark.line + 1} of {self.name}"

    def ignored_keys(self) -> Iterator[Problem]:
        for number, document in enumerate(self.documents):
            for key, (node, _) in _entries(document).items():
                if number:
                    yield Problem(key[:70], f"on {self._line(node)} is ignored, as it follows `---`. Remove that line")
                elif ":" in key or fold(key) in StackConfig.spellings():
                    found = f"on {self._line(node)} is ignored, as it is outside `config:`"
                    yield Problem(key[:70], f"{found}. Indent it, and all below it, as the keys under `config:` are")

    def misread_values(self, reads_the_same: Callable[[dict[str, Any]], bool]) -> Iterator[Problem]:
        """Those that would give another cluster if they were in quotes. Only a label's value is quoted back."""
        unquoted = (found for found in self._all() if not found[1].style)
        doubtful = (found for found in unquoted if _may_differ(found[0], found[1].value, found[2]))
        for path, node, value in islice(doubtful, _MOST_TRIED):
            retyped = copy.deepcopy(self.settings)
            block: Any = retyped
            for step in path[:-1]:
                block = block[step]
            block[path[-1]] = node.value
            if not reads_the_same(retyped):
                is_label = [*map(fold, path[:3:2])] == ["pools", "labels"]
                read = f"{node.value} as {_as_text(value)}" if is_label else "it as another value than was typed"
                yield Problem(".".join(map(str, path)), f"on {self._line(node)}: YAML reads {read}. Put it in quotes")
