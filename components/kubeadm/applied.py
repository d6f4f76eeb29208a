"""Notes what the steps put into the cluster, so that it is compared again.

Pulumi's refresh reads only what a provider has made. For the rest, `keelyard status` and `repair` read this note. A run
with `--refresh` compares it with the cluster, and repeats each step whose objects differ. Any other run asks nothing.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pulumi
from pulumi import Input, Output

from ..config import command_line
from ..engine.private import run_now, without_dependencies
from ..engine.step import Call, Note, Step
from ..history.packed import packed
from ..history.saved import APPLIED
from ..live.applied import Applied
from ..live.health import objects
from ..live.membership.picture import Unknown
from ..ssh.shell import Shell
from .run import Run

_SECONDS = 15


@dataclass
class _Notes:
    """Gathers what the steps of one run apply.

    :param drift: By step, what this run has found.
    """

    drift: Mapping[str, Sequence[objects.Drift]]
    objects: dict[str, Input[Sequence[Applied]]] = field(default_factory=dict)


def _drift_by_step(run: Run) -> dict[str, list[objects.Drift]]:
    access, applied = run.last.access, run.saved.applied_by_steps(run.name)
    if not (access and applied and run.last.started):
        return {}
    if not command_line.of_pulumi().refreshes(Path.cwd()):
        return {}
    found = run_now(access.api(Shell("look", patience=0)).ask(lambda api: objects.drifted(api, applied), _SECONDS))
    if isinstance(found, Unknown):
        pulumi.log.warn(
            "The cluster doesn't answer, so the refresh has left its Kubernetes objects as the state has them. "
            f"To compare them, refresh again once it is back. {found.reason}"
        )
        return {}
    by_step: dict[str, list[objects.Drift]] = {}
    for one in found:
        if one.applied.kind != "Node" or not one.is_missing:  # no step that labels a Node could bring it back
            by_step.setdefault(one.applied.step, []).append(one)
    return by_step


def compare_after_refresh(run: Run) -> None:
    run.parts.add(_Notes(_drift_by_step(run)))


def compared(run: Run, step: Step, applied: Input[Sequence[Applied]]) -> Step:
    """Notes what a `Call` puts into the cluster. The step that is returned also runs if a refresh misses any of it."""
    assert isinstance(step.action, Call)
    notes = run.parts[_Notes]
    notes.objects[step.name] = applied
    if not (drift := notes.drift.get(step.name)):
        return step
    others = f" {len(drift) - 1} more of its objects differ." if len(drift) > 1 else ""
    pulumi.log.info(f"Put back: what the step {step.name} had applied. {drift[0]}{others}")
    return replace(step, must_repeat=True)


def applied_by_step(run: Run) -> Output[dict[str, Sequence[Applied]]]:
    """Returns what the steps that are declared by now apply."""
    return Output.all(**run.parts[_Notes].objects)


def save_applied(run: Run) -> Step:
    """Saves the note before the steps run. After one that has failed, `repair` must not bring back what it revoked."""

    def as_text(by_step: Mapping[str, Sequence[Applied]]) -> str:
        written = {step: [one.written() for one in applied] for step, applied in by_step.items() if applied}
        return packed(json.dumps({"objects": written}, sort_keys=True), run.saved.stashed(f"{run.name}-{APPLIED}"))

    text = without_dependencies(applied_by_step(run).apply(as_text))
    return Step(APPLIED, Note(Output.secret(text)), subject=run.name)
