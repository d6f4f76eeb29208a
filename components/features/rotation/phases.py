"""What the rotations of all keys share: their steps' names, and the note that a phase has reached every machine."""

from collections.abc import Callable
from dataclasses import dataclass

from ...engine.step import Call, Step
from ...failure import Failure
from ...history.describe import names
from ...history.saved import progress_step
from ...kubeadm.run import Run
from ...live.keys import TITLES, Key, Phase
from ...ssh.client import Say


@dataclass(frozen=True)
class Reached:
    """Is the function of a line. It follows a phase's steps, and saves that the phase is through.

    :param steps: Names those steps, each with its machine. One that was skipped stops the rotation.
    """

    key: Key
    phase: Phase
    steps: Callable[[Run, Phase], dict[str, str]]

    @property
    def __name__(self) -> str:
        return progress_step(self.key, self.phase)

    def __call__(self, run: Run) -> Step | None:
        rotation = run.edit.rotations[self.key]
        if not rotation.generation:
            return None
        mark = rotation.mark(self.phase)

        async def work(say: Say) -> None:
            down = [machine for step, machine in self.steps(run, self.phase).items() if run.steps.is_put_off(step)]
            if down and mark > rotation.reached:
                raise Failure(
                    f"{names(down)} is down, so the rotation of {TITLES[self.key]} stops in the phase `{self.phase}`. "
                    "The old keys still work. Start it or take it out of the stack file, and run pulumi up again."
                )

        return Step(self.__name__, Call(work, str(mark), once=True), subject=run.name, parent=run.parent)
