"""Ends a rotation of the backups' keys.

The steps that set up backups bring the new keys, as a restore in the same run needs them too. So these only prove
that the keys work, and then let the bucket's older backups expire.
"""

from pulumi import log

from ...engine.site import Machine
from ...engine.step import Call, IfDown, Script, Step, run_scripts
from ...kubeadm import backup_keys
from ...kubeadm.run import Run
from ...live.keys import Key, Phase
from ...ssh.client import Say
from ...ssh.script import files_in
from .phases import Reached

_own = files_in("features/rotation/scripts")
_FIRST_SNAPSHOT = "first-snapshot"


def have_new_keys(run: Run) -> bool:
    return bool(run.edit.rotations[Key.BACKUP].generation)


def _script(run: Run, machine: Machine, name: str) -> Script:
    suffix = backup_keys.suffix_of(run.identity)
    return Script(name, _own(name), {"NODE": machine.name, "SUFFIX": suffix}, [machine.id], seconds=7200)


def take_first_snapshot(run: Run, machine: Machine) -> Step:
    """Takes a snapshot under the new keys. It is late, so that it has all else that the run has replaced."""
    script = _script(run, machine, _FIRST_SNAPSHOT)

    async def work(say: Say) -> None:
        if not run.edit.rotations[Key.BACKUP].is_due:  # a machine that came later has had no other keys
            return
        if reason := (await script.given(BACKUPS=run.config.backup.enabled).run(machine.login, say)).strip():
            log.warn(
                f"{machine.name} has not moved its older snapshots under the new keys, and tries again after each "
                f"backup. They stay where they are. {reason}"
            )

    return Step(_FIRST_SNAPSHOT, Call(work, script.fingerprint()), IfDown.SKIP)


def _steps_with_keys(run: Run, phase: Phase) -> dict[str, str]:
    """A holder's `prepare` is what shuts the old key out."""
    steps = {f"{machine.name}-{_FIRST_SNAPSHOT}": machine.name for machine in run.control_planes}
    return steps | {f"{holder.name}-prepare": holder.name for holder in run.holders}


REACHED = Reached(Key.BACKUP, Phase.DROP, _steps_with_keys)


def let_older_backups_expire(run: Run, machine: Machine) -> Step | None:
    """Until a run gets to its end, the bucket's copy of the state has no new key, and opens only the older backups."""
    if not run.config.backup.s3:
        return None
    script = _script(run, machine, "expire-older-backups")
    return Step(script.name, run_scripts(machine.login, script), IfDown.SKIP)
