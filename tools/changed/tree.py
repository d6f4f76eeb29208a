"""The files of a checkout, with digests that comments and docstrings don't change."""

import ast
import hashlib
import subprocess
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import yaml

from components.ssh.script import without_comments


def git(root: Path, *words: str) -> str:
    return subprocess.run(["git", "-C", root, *words], capture_output=True, text=True, check=True).stdout.strip()


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)


def _python(text: str) -> str:
    module = ast.parse(text)
    for node in ast.walk(module):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            node.body = [statement for statement in node.body if not _is_docstring(statement)]
    return ast.dump(module)


def _yaml(text: str) -> str:
    """Keeps each value as it was typed, as Pulumi reads `1.10` and `1.1` apart."""
    return repr(list(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))))


_CODE_OF: dict[str, Callable[[str], str]] = {".py": _python, ".sh": without_comments, ".yaml": _yaml}


@cache
def _digest(suffix: str, content: bytes) -> str:
    if suffix in _CODE_OF:
        with suppress(SyntaxError, ValueError, yaml.YAMLError):  # then every byte counts
            content = _CODE_OF[suffix](content.decode()).encode()
    return hashlib.sha256(content).hexdigest()[:16]


def digests(root: Path) -> dict[str, str]:
    """Returns one by path for each file that Git doesn't ignore, committed or not."""
    names = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    files = {name: root / name for name in names if (root / name).is_file()}
    return {name: _digest(file.suffix, file.read_bytes()) for name, file in files.items()}
