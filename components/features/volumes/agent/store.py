"""The repositories in the bucket: one for each claim, and a catalogue whose snapshots are the backups.

rclone stands between restic and the bucket. Its `crypt` layer confines a mover to one repository: it turns `..` into a
name like any other, where rclone's plain S3 backend would follow it (`split` in backend/s3/s3.go, up to 1.61).

Each rotation of the keys has a folder of its own, whose name ends in a suffix. Only the newest is written to.
"""

import hmac
import json
import os
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .kube import Json, Stop, last_line, run

_FILE = "backup.json"
_NO_FOLDER = 3  # rclone's exit status
_LONGEST = 6 * 3600
ROTATED = Path("/var/lib/keelyard/rotated-backups")  # has the suffix once a run has got through with those keys


class Copy(NamedTuple):
    """One volume's data in a backup."""

    snapshot: str
    size: int  # in bytes
    backup: str  # the one that took it. That is an earlier one if the volume has failed since
    suffix: str = ""  # of the keys that it is under


class Backup(NamedTuple):
    name: str
    kind: str  # scheduled, by-hand or move
    namespaces: tuple[str, ...]
    copies: dict[str, Copy]  # by claim, as in shop/data
    id: str = ""
    suffix: str = ""


def newest_suffix() -> str:
    return os.environ["VOLUMES_SUFFIX"]


def _keys() -> dict[str, str]:
    """Returns them by suffix."""
    return dict(json.loads(os.environ["VOLUMES_KEYS"]))


def _password(key: str, purpose: str) -> str:
    return hmac.new(key.encode(), purpose.encode(), "sha256").hexdigest()


@cache
def _crypt_password(key: str) -> str:
    return run(["rclone", "obscure", "-"], _password(key, "crypt")).stdout.strip()


class Repository:
    """Without a suffix, it is under the newest keys."""

    def __init__(self, folder: str, suffix: str | None = None) -> None:
        suffix = newest_suffix() if suffix is None else suffix
        key = _keys()[suffix]
        self.password = _password(key, folder)
        self.rclone_settings = {
            "RCLONE_CONFIG_REPO_TYPE": "crypt",
            "RCLONE_CONFIG_REPO_REMOTE": f"{os.environ['VOLUMES_REMOTE']}{suffix}/{folder}",
            "RCLONE_CONFIG_REPO_PASSWORD": _crypt_password(key),
        }

    def restic(self, *words: str, stdin: str = "", seconds: int = 600) -> str:
        command = ["restic", "--quiet", "--no-cache", "--repo=rclone:repo:", *words]
        ran = run(command, stdin, seconds, RESTIC_PASSWORD=self.password, **self.rclone_settings)
        if ran.returncode:
            raise Stop(f"restic {words[0]} said: {last_line(ran.stderr)}")
        return ran.stdout

    def _rclone(self, *words: str) -> str:
        ran = run(["rclone", *words, "--retries=1", "--low-level-retries=3", "repo:"], "", 600, **self.rclone_settings)
        if ran.returncode not in (0, _NO_FOLDER):
            raise Stop(f"The bucket could not be used. Check backup.s3. rclone said: {last_line(ran.stderr)}")
        return ran.stdout

    def exists(self) -> bool:
        """Asks rclone, as restic can't tell a bucket that is away from an empty one. Its `init` would lose the key."""
        return "config" in self._rclone("lsf").split()

    def make(self) -> None:
        if not self.exists():
            self.restic("init")

    def snapshots(self) -> list[Json]:
        return list(json.loads(self.restic("snapshots", "--no-lock", "--json")) or ())

    def forget(self, snapshots: Iterable[str]) -> None:
        if ids := sorted(snapshots):
            self.restic("unlock", "--remove-all")  # this program has the cluster's turn
            self.restic("forget", "--prune", *ids, seconds=_LONGEST)

    def delete(self) -> None:
        self._rclone("delete")

    def delete_for_good(self) -> None:
        """Its config goes first, so that nothing takes what an interruption leaves for a repository."""
        self._rclone("delete", "--include=/config")
        self.delete()


def of_claim(claim: str, suffix: str | None = None) -> Repository:
    return Repository(f"claims/{claim}", suffix)


def catalogue(suffix: str | None = None) -> Repository:
    return Repository("catalogue", suffix)


def _read_copy(snapshot: str, size: str, backup: str, suffix: str = "") -> Copy:
    return Copy(snapshot, int(size), backup, suffix)


def _read(snapshot: Json, suffix: str) -> Backup:
    tags = [tag.split("=") for tag in snapshot["tags"]]
    name, kind = next(values for key, *values in tags if key == "backup")
    namespaces = tuple(values[0] for key, *values in tags if key == "namespace")
    copies = {values[0]: _read_copy(*values[1:]) for key, *values in tags if key == "copy"}
    return Backup(name, kind, namespaces, copies, snapshot["id"], suffix)


def backups() -> list[Backup]:
    """Lists them, oldest first. Their tags say what they have, so none is opened."""
    suffixes = [suffix for suffix in _keys() if catalogue(suffix).exists()]
    found = [_read(snapshot, suffix) for suffix in suffixes for snapshot in catalogue(suffix).snapshots()]
    return sorted(found, key=lambda backup: backup.name)


def add(backup: Backup, content: Json) -> None:
    tags = [f"backup={backup.name}={backup.kind}", *(f"namespace={name}" for name in backup.namespaces)]
    tags += [
        f"copy={claim}={one.snapshot}={one.size}={one.backup}={one.suffix}" for claim, one in backup.copies.items()
    ]
    words = ["--host=keelyard", "--stdin", f"--stdin-filename={_FILE}", *(f"--tag={tag}" for tag in tags)]
    catalogue().make()
    catalogue().restic("unlock", "--remove-all")
    catalogue().restic("backup", *words, stdin=json.dumps(content))


@cache
def _content(snapshot: str, suffix: str) -> Json:
    return dict(json.loads(catalogue(suffix).restic("dump", "--no-lock", snapshot, f"/{_FILE}")))


def content_of(backup: Backup) -> Json:
    return _content(backup.id, backup.suffix)


def expired(all_backups: list[Backup], keep: int) -> list[Backup]:
    """Each kind counts by itself, so that backups by hand push out no scheduled one."""
    by_kind: dict[str, list[Backup]] = {}
    for backup in all_backups:
        by_kind.setdefault(backup.kind, []).append(backup)
    return [backup for of_kind in by_kind.values() for backup in of_kind[:-keep]]


def _snapshots_by_repository(some: Iterable[Backup]) -> Mapping[tuple[str, str], set[str]]:
    found: dict[tuple[str, str], set[str]] = {}
    for backup in some:
        for claim, copy in backup.copies.items():
            found.setdefault((claim, copy.suffix), set()).add(copy.snapshot)
    return found


def _may_go(backup: Backup) -> bool:
    """Until a rotation is through, the bucket's copy of the state opens only the backups from before it."""
    return backup.suffix == newest_suffix() or (ROTATED.exists() and ROTATED.read_text().strip() == newest_suffix())


def delete_expired(all_backups: list[Backup], keep: int) -> None:
    """The catalogue goes last, so that the next run finds what this one has left."""
    old = [backup for backup in expired(all_backups, keep) if _may_go(backup)]
    staying = [backup for backup in all_backups if backup not in old]
    needed = _snapshots_by_repository(staying)
    for place in _snapshots_by_repository(old):
        repository = of_claim(*place)
        if place in needed:
            repository.forget({one["id"] for one in repository.snapshots()} - needed[place])
        else:
            repository.delete()
    for suffix in {backup.suffix for backup in old}:
        if suffix == newest_suffix() or any(backup.suffix == suffix for backup in staying):
            catalogue(suffix).forget(backup.id for backup in old if backup.suffix == suffix)
        else:
            catalogue(suffix).delete_for_good()
