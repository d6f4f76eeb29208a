"""The steps of a restore. The request alone triggers them, so they never run twice."""

from dataclasses import replace
from functools import cache

from ...engine.machine import Machine
from ...engine.script import Data, Script
from ...engine.step import Command, Step
from ...kubeadm import etcd, node_data
from ...kubeadm.prepare import installation, installation_libraries
from ...kubeadm.run import Run, scripts
from ...live.membership import steps
from ...ssh.client import Say
from ...ssh.script import files_in
from .snapshots import Snapshot

_own = files_in("features/restore/scripts")
_LIBRARIES = [*scripts("lib/api", "lib/node", "lib/images", "lib/copies"), *_own("snapshot")]
_snapshot = cache(Snapshot)


def is_asked(run: Run) -> bool:
    return run.config.restore is not None


def _unpacking(run: Run) -> Data:
    tool, image = etcd.restore_tool(run.kubernetes.version)
    return {"RESTORES": run.edit.restores, "SNAPSHOT": run.edit.snapshot, "RESTORE_TOOL": tool, "RESTORE_IMAGE": image}


def check_restore(run: Run, machine: Machine) -> Step:
    """Has a control plane show that it can come back."""
    files = [*installation_libraries(machine), *_own("check-restore")]
    script = replace(installation(run, machine), name="check-restore", files=files, triggers=[run.edit.restores])
    return Step("check-restore", Command(machine.login, script.given(RESTORES=run.edit.restores)))


def fetch_snapshot(run: Run) -> Step:
    snapshot = _snapshot(run)

    async def decide(say: Say) -> Data:
        await steps.check_restore(await run.applier("fetch-snapshot", say))
        return await snapshot.locate(say)

    data = {**run.membership(snapshot.machine), **_unpacking(run)}
    script = Script("fetch-snapshot", [*_LIBRARIES, *_own("fetch-snapshot")], data, [run.edit.restores], seconds=1800)
    return Step("fetch-snapshot", Command(snapshot.machine.login, script, decide))


def halt(run: Run, machine: Machine) -> Step:
    data = {**run.basics(machine), "RESTORES": run.edit.restores}
    script = Script("halt", [*scripts("lib/node"), *_own("halt")], data, [run.edit.restores])
    return Step("halt", Command(machine.login, script))


def reinstall(run: Run, machine: Machine) -> Step:
    """An upgrade that failed may be why the cluster is restored, and a member has only downloaded its packages."""
    script = replace(installation(run, machine), name="reinstall", triggers=[run.edit.restores])
    return Step("reinstall", Command(machine.login, script))


def restore(run: Run) -> Step:
    snapshot = _snapshot(run)

    async def decide(say: Say) -> Data:
        if snapshot.name == "latest":  # an earlier run has fetched it
            await snapshot.locate(say)
        return {**node_data.initializing(run, snapshot.machine), **snapshot.data()}

    data = {**_unpacking(run), "MACHINE": snapshot.machine.label}
    script = Script("restore", [*_LIBRARIES, *_own("restore")], data, [run.edit.restores], seconds=1800)
    return Step("restore", Command(snapshot.machine.login, script, decide))
