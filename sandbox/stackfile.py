"""A stack file, edited as a tree of YAML nodes so that every value reaches Pulumi exactly as it was typed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from .errors import SandboxError

_LARGEST = 1 << 20
_MAP = "tag:yaml.org,2002:map"
_OF_THE_REAL_STACK = ("encryptionsalt", "encryptedkey", "secretsprovider", "environment")


def _fold(key: object) -> str:
    return re.sub(r"[\s_.-]", "", str(key)).lower().removeprefix("keelyard:")


def _entry(mapping: yaml.Node | None, key: str) -> tuple[yaml.Node, yaml.Node] | None:
    entries = mapping.value if isinstance(mapping, yaml.MappingNode) else []
    return next((entry for entry in entries if _fold(entry[0].value) == _fold(key)), None)


class StackFile:
    def __init__(self, path: Path) -> None:
        try:
            if path.stat().st_size > _LARGEST:
                raise SandboxError(f"{path} is larger than the limit of 1 MiB. Is it really a stack file?")
            whole = yaml.compose(path.read_bytes(), yaml.SafeLoader)
            found = _entry(whole, "config")
        except OSError as error:
            raise SandboxError(f"can't read {path}: {error.strerror}. Give the path of a stack file.") from None
        except (yaml.YAMLError, RecursionError) as error:
            raise SandboxError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
        if not whole or not found or not isinstance(found[1], yaml.MappingNode):
            raise SandboxError(f"{path} has no `config:` block. See Pulumi.dev.yaml for a stack file.")
        self._config = found[1]
        self._top = [entry for entry in whole.value if entry[0].value not in _OF_THE_REAL_STACK]
        for index, (key, value) in enumerate(self._config.value):
            if isinstance(value, yaml.ScalarNode) and value.value.lstrip().startswith("{"):
                with suppress(yaml.YAMLError):  # `pulumi new` keeps a block as the text that was typed
                    self._config.value[index] = (key, yaml.compose(value.value, yaml.SafeLoader))

    def _find(self, path: tuple[str, ...]) -> yaml.Node | None:
        node: yaml.Node | None = self._config
        for key in path:
            entry = _entry(node, key)
            node = entry[1] if entry else None
        return node

    def has(self, *path: str) -> bool:
        return self._find(path) is not None

    def keys(self, *path: str) -> list[str]:
        node = self._find(path)
        return [key.value for key, _ in node.value] if isinstance(node, yaml.MappingNode) else []

    def scalar(self, *path: str) -> str:
        node = self._find(path)
        return str(node.value).strip() if isinstance(node, yaml.ScalarNode) else ""

    def remove(self, *path: str) -> bool:
        block = self._find(path[:-1])
        if block and (entry := _entry(block, path[-1])):
            block.value.remove(entry)
            return True
        return False

    def set(self, *path: str, to: object) -> None:
        """Does nothing below a value that is no block: the program will name that mistake."""
        block = self._find(path[:-1])
        if block is None or block.tag.endswith(":null"):
            self.set(*path[:-1], to={path[-1]: to})
        elif isinstance(block, yaml.MappingNode):
            key = (_entry(block, path[-1]) or [None])[0]
            self.remove(*path)
            name = path[-1] if len(path) > 1 else f"keelyard:{path[-1]}"
            represent = yaml.representer.SafeRepresenter().represent_data
            block.value.append((key or represent(name), represent(to)))

    def secure_paths(self, *path: str) -> Iterator[tuple[str, ...]]:
        if self.keys(*path) == ["secure"]:
            yield path
        else:
            for key in self.keys(*path):
                yield from self.secure_paths(*path, key)

    def text(self) -> str:
        return str(yaml.serialize(yaml.MappingNode(_MAP, self._top)))

    def settings(self) -> dict[str, Any]:
        """The project's own keys, without their prefix."""
        config = yaml.safe_load(self.text())["config"]
        return {str(key).rpartition(":")[2]: value for key, value in config.items() if ":" not in _fold(key)}
