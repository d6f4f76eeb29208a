"""Finds what holds a rotation back, and tells a parent how far a joined stack has followed."""

from collections.abc import Mapping
from dataclasses import replace

from pulumi import log, runtime

from ...engine.step import Call, Step
from ...failure import Failure
from ...history.edit import Edit
from ...kubeadm.run import Run
from ...live.keys import Key, Phase
from ...live.membership.actions import Action, known
from ...live.membership.api import Api
from ...live.membership.apply import Applier
from ...live.membership.observe import observe
from ...live.membership.picture import KEYS, LiveNode, Unknown
from ...poll import Poll
from ...ssh.client import Say
from ..guards.of_edit import ask
from ..joining.parent import Parent
from ..power.plan import is_starting
from . import nodes, plan

_SECONDS_FOR_A_RESTART = 40  # a run that was killed may have left the only API server starting


async def _nodes(api: Api) -> Mapping[str, LiveNode]:
    async for _ in Poll(0 if runtime.is_dry_run() else _SECONDS_FOR_A_RESTART):
        if not isinstance(found := (await observe(api)).nodes, Unknown):
            break
    return known(found)


def with_holds(edit: Edit) -> Edit:
    """Asks the cluster only while a rotation is due. A joined stack's own keys concern no other stack."""
    if edit.config.join or not any(edit.rotations[key].is_due for key in (Key.SSH, Key.CA, Key.ENCRYPTION)):
        return edit
    if not edit.last.settled or edit.is_restoring or is_starting(edit):
        return replace(edit, holds=plan.holds(edit, Unknown("It may not answer before this run")))
    found = ask(edit.last.access, _nodes)
    if isinstance(found, Unknown) and runtime.is_dry_run():
        log.warn(f"This preview could not check that every node can get new keys. `pulumi up` does. {found.reason}")
        found = {}
    return replace(edit, holds=plan.holds(edit, found))


def fail_if_held(run: Run) -> Step | None:
    """It comes last. Pulumi then saves the outputs even so, and a joined stack reads the new keys from those."""
    held = [plan.stopped(key, rotation) for key, rotation in run.edit.rotations.items() if rotation.hold]
    if not held:
        return None

    async def work(say: Say) -> None:
        raise Failure("\n".join(["All else is done, but the old keys still work:", *held]))

    return Step("rotation-held", Call(work, "held", once=True), needs_machines=False)


def report_to_parent(run: Run) -> Step | None:
    """Notes on a joined stack's Nodes which of the parent's keys they have. A restore there may take the note away."""
    if not run.config.join or not run.shared.progress:
        return None
    note = ",".join(f"{key}:{progress}" for key, progress in run.shared.progress.items())
    with_talos = [node.name for node in run.nodes if node.pool.talos]  # they join with the newest CA, and have no SSH

    async def work(cluster: Applier) -> None:
        steps = nodes.step_names(run, Phase.TRUST)
        if reached := [node for step, node in steps.items() if not run.steps.is_put_off(step)] + with_talos:
            await cluster.do(Action("annotate", " ".join(reached), (f"{KEYS}={note}",)))

    return run.cluster_step(
        "report-keys", work, note, run.parts[Parent].restores, run.steps.skipped_nodes(), *with_talos
    )
