"""The code on which each long file last passed. It is kept in Git's own folder, which all worktrees share."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from .tree import git


@dataclass(frozen=True)
class Pass:
    commit: str  # only to show: the digests include what was not committed
    digests: dict[str, str]


def _file(root: Path, test_file: str) -> Path:
    return root / git(root, "rev-parse", "--git-common-dir") / "keelyard-passes" / f"{test_file}.json"


def last(root: Path, test_file: str) -> Pass | None:
    file = _file(root, test_file)
    return Pass(**json.loads(file.read_text())) if file.exists() else None


def save(root: Path, test_file: str, passed: Pass) -> None:
    file = _file(root, test_file)
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(f".{os.getpid()}")
    draft.write_text(json.dumps(asdict(passed)))
    draft.replace(file)


def forget(root: Path, test_file: str) -> None:
    _file(root, test_file).unlink(missing_ok=True)
