"""Finds the snapshot to restore, and gets it within reach of the control plane that restores it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pulumi import log

from ...engine.login import Login
from ...engine.machine import Machine
from ...engine.private import run_now
from ...engine.script import Data
from ...failure import Failure
from ...history.edit import Edit
from ...kubeadm import copies
from ...kubeadm.leavers import leaving_control_planes
from ...kubeadm.run import Run
from ...live.health import backups
from ...ssh.client import Say


def with_newest_snapshot(edit: Edit) -> Edit:
    """Asks the machines what `latest` means, so that the preview can name it."""
    access = edit.last.access
    if edit.asked_snapshot != "latest" or edit.last.fetched_restore == edit.restores or not access:
        return edit
    found, gaps = run_now(backups.candidates(access, edit.node_records, has_bucket=bool(edit.config.backup.s3)))
    return replace(edit, newest_snapshot=found[-1] if found else "latest", snapshot_gaps=gaps)


class Snapshot:
    """The snapshot of this run. `latest` is looked up once, so that what was checked is what is restored."""

    def __init__(self, run: Run) -> None:
        self._run, self.name = run, run.edit.snapshot
        taken_on = self.name.rsplit("-", 2)[0]
        self.machine = next((one for one in run.control_planes if one.name == taken_on), run.control_planes[0])

    async def locate(self, say: Say) -> Data:
        """Returns the data of snapshot.sh."""
        names, gaps = await _within_reach(self._run, self.machine)
        if self.name == "latest":
            self.name = await _newest(self._run, self.machine, names, gaps)
        if self.name not in names:
            await _ask_other_control_planes(self._run, self.machine, self.name, say)
        return self.data(names[-10:])

    def data(self, newest: Sequence[str] = ()) -> Data:
        return {**copies.library_data(self._run, self.machine.name), "SNAPSHOT": self.name, "NEWEST": newest}


async def _listed(control_planes: Sequence[Login], holders: Sequence[Login] = ()) -> tuple[list[str], dict[str, str]]:
    return await backups.listed(
        [await login.host_to_dial() for login in control_planes], [await login.host_to_dial() for login in holders]
    )


async def _within_reach(run: Run, chosen: Machine) -> tuple[list[str], dict[str, str]]:
    """Lists the snapshots that this control plane can fetch by itself."""
    holders = [machine.login for machine in (*run.holders, *run.control_planes) if machine is not chosen]
    return await _listed([chosen.login], [*holders, *copies.leaving_holders(run)])


def _other_control_planes(run: Run, chosen: Machine) -> list[Login]:
    staying = [machine.login for machine in run.control_planes if machine is not chosen]
    return [*staying, *leaving_control_planes(run)]


async def _newest(run: Run, chosen: Machine, names: Sequence[str], gaps: Mapping[str, str]) -> str:
    """Returns what `latest` means, where the preview could not tell. A machine that is down doesn't stop it."""
    of_others, _ = await _listed(_other_control_planes(run, chosen))
    names = backups.oldest_first([*names, *of_others])
    if chosen.name in gaps or not names:
        why = " ".join(gaps.values()) or "No machine has one, and no bucket has."
        raise Failure(f"{chosen.name} can't tell which snapshot is the newest. {why} Check backup.s3, or name one.")
    for name, reason in gaps.items():
        log.warn(f"Restore: {name} could not list all, so there may be a newer one. {reason}")
    log.info(f"Restore: the newest snapshot is {names[-1]}.")
    return names[-1]


async def _ask_other_control_planes(run: Run, chosen: Machine, snapshot: str, say: Say) -> None:
    """Gets a snapshot that no holder has from the control plane that has it, which may be leaving."""
    for login in _other_control_planes(run, chosen):
        names, _ = await _listed([login])
        if snapshot in names:
            await copies.hand_over(run, login, chosen, say)
            return
