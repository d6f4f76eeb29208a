"""Counts the requests for new keys, and says how far a run takes each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ..config import StackConfig
from ..live.keys import Key, Phase, Progress
from ..ssh.keys import public_half
from . import passwords
from .record import KeyRecord, Record


class Hold(NamedTuple):
    """Why a run may not take a key any further."""

    at: Progress
    reason: str  # as in "demo-general-2 leaves in this run"
    remedy: str = "Run `pulumi up` again"


@dataclass(frozen=True)
class Rotation:
    """One key in one run.

    :param generation: The newest one that the stack has.
    :param reached: What earlier runs have brought to every machine. Some may be one phase further.
    :param goal: Where this run ends.
    :param hold: Why that is short of what the file asks for.
    """

    generation: int
    reached: Progress
    goal: Progress
    hold: Hold | None = None

    @property
    def is_due(self) -> bool:
        return self.goal > self.reached

    @property
    def is_unfinished(self) -> bool:
        """Tells whether an old key may still be accepted as this run begins."""
        return self.reached.oldest < self.generation

    @property
    def stays_unfinished(self) -> bool:
        """Tells whether one still is when it ends."""
        return self.goal.oldest < self.generation

    def mark(self, phase: Phase) -> Progress:
        """Returns the input of that phase's steps. It stays the same once they are through."""
        return min(Progress.at(self.generation, phase), self.goal)

    def wanted(self, phase: Phase) -> Progress:
        """Returns what that phase's steps bring a machine to. None goes back behind what all have reached."""
        return max(self.mark(phase), self.reached)


def requests(config: StackConfig) -> dict[Key, list[str]]:
    """Returns the words in the file that ask for each key. One that the state has never seen starts a rotation."""
    numbers = {
        Key.SSH: config.ssh.rotation,
        Key.CA: config.kubernetes.ca_rotation,
        Key.ENCRYPTION: config.kubernetes.encryption_rotation,
        Key.BACKUP: config.backup.rotation,
    }
    return {key: [str(number)] if number else [] for key, number in numbers.items()}


def key_records(config: StackConfig, last: Record, today: str) -> dict[str, KeyRecord]:
    """A first run's keys are new anyway. Undoing an edit or removing a number replaces nothing, and stops nothing."""
    records = dict(last.planned.keys)
    for key, asked in requests(config).items():
        record = records.get(key, KeyRecord())
        new = [word for word in asked if word not in record.seen]
        # The state is copied only after a rotation is through, so no password opens the keys of an unfinished one.
        is_through = last.progress(key).oldest == record.generation
        if new or (key is Key.BACKUP and is_through and passwords.is_new(config, last)):
            changes: dict[str, object] = {"seen": [*record.seen, *new]}
            if not last.is_first_run:
                changes["began"] = [*record.began, today]
            records[key.value] = record.model_copy(update=changes)
    return records | _for_hosts_key(config, last, records.get(Key.SSH, KeyRecord()), today)


def _for_hosts_key(config: StackConfig, last: Record, record: KeyRecord, today: str) -> dict[str, KeyRecord]:
    """A new `ssh.privateKey` starts a rotation of the SSH keys. So does going back to one, which hosts have dropped.

    During a rotation it becomes part of that one, so an edit that has failed can be undone.
    """
    if not config.ssh.private_key:
        return {}
    wanted = public_half(config.ssh.private_key.get_secret_value())
    had = {record.hosts_key} if record.hosts_key else set(map(public_half, last.hosts_keys))
    is_rotating = last.progress(Key.SSH).oldest < record.generation
    if last.hosts_keys and had != {wanted} and not is_rotating:
        record = record.model_copy(update={"began": [*record.began, today]})
    return {Key.SSH.value: record.model_copy(update={"hosts_key": wanted})} if record.generation else {}


def rotation_of(key: Key, config: StackConfig, last: Record, generation: int, holds: Mapping[Key, Hold]) -> Rotation:
    stop = config.kubernetes.ca_rotation_stop_after if key is Key.CA else None
    reached = last.progress(key)
    asked = max(Progress.at(generation, Phase[stop.upper()] if stop else Phase.DROP), reached)
    hold = holds.get(key)
    if hold and (held_at := max(hold.at, reached)) < asked:
        return Rotation(generation, reached, held_at, hold)
    return Rotation(generation, reached, asked)
