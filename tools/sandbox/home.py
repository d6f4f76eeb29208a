"""The folder that holds one sandbox: its cloud's records, its machines' disks and Pulumi's state."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

Record = dict[str, Any]

# Not under /root: the nodes' own root user must be able to walk to its disks.
_DEFAULT = "/var/lib/keelyard-sandbox"


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def current(cls) -> "Home":
        return cls(Path(os.environ.get("KEELYARD_SANDBOX") or _DEFAULT).absolute())

    @property
    def has_nodes(self) -> bool:
        """Without nodes, the stand-ins only keep records."""
        return bool(self.read("holder"))

    def read(self, name: str) -> Record:
        try:
            record: Record = json.loads((self.path / f"{name}.json").read_text())
        except (FileNotFoundError, PermissionError):
            return {}
        return record

    @contextmanager
    def edit(self, name: str) -> Iterator[Record]:
        """Plugins run side by side, so each change is made under a lock and saved whole."""
        with FileLock(self.path / f"{name}.lock").acquire(poll_interval=0.005):
            record = self.read(name)
            yield record
            draft = self.path / f"{name}.new"
            draft.write_text(json.dumps(record))
            draft.replace(self.path / f"{name}.json")
