"""`volumes VERB` reads its request as JSON, prints its phases, and last prints its result as JSON."""

import fcntl
import json
import os
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

from . import mover, moving, restoring, schedule, store, swapping, turns
from .kube import Json, Stop
from .restoring import Request

_LOCK = Path("/run/keelyard-volumes.lock")


def _set_up() -> Json:
    turns.open_record()
    if not store.catalogue().exists():
        if not store.backups():
            turns.note(name="", taken="", scheduled="")  # those of another bucket don't count
        store.catalogue().make()
    if store.newest_suffix() and not store.catalogue().snapshots():
        turns.note(scheduled="", error="")  # the first backup under new keys is due now
    return {}


def _list() -> Json:
    def row(backup: store.Backup) -> Json:
        return {"name": backup.name, "copies": {claim: copy._asdict() for claim, copy in backup.copies.items()}}

    return {"backups": [*map(row, store.backups())]}


def _in_turn(work: Callable[[], Json]) -> Json:
    with _LOCK.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with turns.turn(patience=mover.LONGEST):
            swapping.tidy()
            return work()


def _is_due() -> bool:
    data = turns.open_record().get("data", {})
    return schedule.is_due(data, int(os.environ["EVERY"]), time.time(), os.environ["AWAITED_RESTORE"])


def _scheduled() -> Json:
    """Asks twice, as another control plane may have had its turn first."""
    return _in_turn(lambda: schedule.back_up("scheduled") if _is_due() else {}) if _is_due() else {}


def _require_good() -> Json:
    if not schedule.is_good(turns.open_record(), int(os.environ["EVERY"]), time.time()):
        raise Stop("The last backup of the volumes has failed, is not whole, or is overdue.")
    return {}


def _request() -> Request:
    return Request(**json.load(sys.stdin))


_VERBS: dict[str, Callable[[], Json]] = {
    "set-up": _set_up,
    "list": _list,
    "is-good": _require_good,
    "scheduled": _scheduled,
    "now": lambda: _in_turn(lambda: schedule.back_up("by-hand")),
    "preview": lambda: restoring.preview(_request()),
    "restore-data": lambda: _in_turn(lambda: restoring.restore_data(_request())),
    "restore-objects": lambda: _in_turn(lambda: restoring.restore_objects(_request())),
    "check-move": lambda: _in_turn(lambda: moving.check(json.load(sys.stdin)["claims"])),
    "move": lambda: _in_turn(lambda: moving.move(json.load(sys.stdin)["claims"])),
}


def _stop(*_: object) -> None:
    """Ends the program as an exception does, so that hooks run and pods are deleted."""
    sys.exit("It was stopped.")


def main(words: list[str]) -> None:
    if len(words) != 1 or words[0] not in _VERBS:
        sys.exit(f"usage: volumes {' | '.join(_VERBS)}")
    signal.signal(signal.SIGTERM, _stop)
    try:
        print(json.dumps(_VERBS[words[0]]()))
    except Stop as stop:
        sys.exit(str(stop))


if __name__ == "__main__":
    main(sys.argv[1:])
