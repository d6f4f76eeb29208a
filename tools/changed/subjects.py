"""Which files a long test file depends on, by tests/subjects.yaml and by what it imports."""

import ast
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path

import yaml

TABLE = "tests/subjects.yaml"


def _markers(file: Path) -> set[str]:
    nodes = (node for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.Attribute))
    return {node.attr for node in nodes if ast.unparse(node.value) == "pytest.mark"}


def long_files(root: Path) -> list[str]:
    markers = {file: _markers(file) for file in sorted(root.glob("tests/**/test_*.py"))}
    return [str(file.relative_to(root)) for file, has in markers.items() if "long" in has and "conformance" not in has]


def _imports(root: Path, name: str) -> Iterator[str]:
    """Yields the files under tests/ that one file imports."""
    for node in ast.walk(ast.parse((root / name).read_text())):
        if isinstance(node, ast.Import):
            modules = [Path(*alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = Path(name).parents[node.level - 1] if node.level else Path()
            package = base.joinpath(*(node.module or "").split("."))
            modules = [package, *(package / alias.name for alias in node.names)]
        else:
            continue
        files = (f"{module}.py" for module in modules if module.parts[0] == "tests")
        yield from (file for file in files if (root / file).exists())


def _matches(path: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch(path, pattern) for pattern in patterns)


class Dependencies:
    """The paths whose change runs one long file again. In any doubt, a path is among them."""

    def __init__(self, root: Path, test_file: str) -> None:
        table = yaml.safe_load((root / TABLE).read_text())
        patterns, files = table["subjects"], table["files"]
        own = files.get(test_file, patterns)
        claimed = {subject for subjects in files.values() for subject in subjects}
        self._own = [pattern for subject in own for pattern in patterns[subject]]
        self._others = [pattern for subject in claimed for pattern in patterns[subject]] + table["unused"]

        self._imported, waiting = {test_file}, [test_file]
        while waiting:
            found = set(_imports(root, waiting.pop())) - self._imported
            self._imported |= found
            waiting += found
        self._text = "".join((root / name).read_text() for name in self._imported)

    def __contains__(self, path: str) -> bool:
        if path.endswith(".md"):  # some tests run a page's commands
            return f'{Path(path).name}"' in self._text
        return path in self._imported or _matches(path, self._own) or not _matches(path, self._others)

    def changed(self, before: dict[str, str], now: dict[str, str]) -> list[str]:
        """Returns those that were added, edited or removed between two sets of digests."""
        return sorted(path for path in before.keys() | now.keys() if before.get(path) != now.get(path) and path in self)
