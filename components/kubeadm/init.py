"""Founds the cluster."""

from ..engine.step import Command, Data, Script, Step
from ..ssh.client import Say
from . import node_data
from .run import Run, scripts


def init(run: Run) -> Step | None:
    """It is named after the cluster and has no triggers, so that no edit and no new machine runs it again."""
    if run.config.join:
        return None
    machine = run.control_planes[0]

    async def decide(say: Say) -> Data:
        return {**node_data.initializing(run, machine), "INITIALIZED": bool(run.last.started)}

    script = Script("init", scripts("lib/api", "lib/node", "init"), seconds=900)
    return Step("init", Command(machine.login, script, decide))
