"""Destroys the test cluster, and asks the cloud whether it is gone."""

import shlex
import shutil
import time
from contextlib import suppress

from .accounts import Account, Thing
from .errors import Failed
from .report import Report
from .stack import ROOT, Stack


def command(stack: Stack) -> str:
    return shlex.join([str(ROOT / "bin/test"), "--live", "clean-up", str(stack.folder)])


def _destroy(stack: Stack, report: Report) -> bool:
    for name in ("destroy", "destroy again"):
        with suppress(Failed), report.step(name):
            stack.unlock()
            if name == "destroy again":
                with suppress(Failed):  # forgets what is gone already; it may fail on the dead cluster's objects
                    stack.apply("refresh")
            stack.apply("destroy", "--continue-on-error")
            return True
    return False


def _leftovers(account: Account, report: Report, *, destroyed: bool) -> list[Thing] | None:
    """None if the cloud could not be asked."""
    things = None
    with suppress(Failed), report.step("ask the cloud what is left") as step:
        things = account.things()
        if things and destroyed:
            time.sleep(5)  # a deletion may still be under way
            things = account.things()
        if things:
            raise Failed(f"it still has {', '.join(map(str, things))}")
        report.note(step, "nothing is left")
    return things


def clean_up(stack: Stack, account: Account, report: Report) -> str | None:
    """Removes the folder only once the cluster is known to be gone. Otherwise returns how to finish."""
    stack.programs.terminal.cleaning_up = True
    destroyed = _destroy(stack, report)
    things = _leftovers(account, report, destroyed=destroyed)
    if destroyed and things == []:
        shutil.rmtree(stack.folder)
        return None
    again = f"With the same token in the environment, run:\n  {command(stack)}"
    lines = [f"The clean-up is NOT finished. The state is kept in {stack.folder}."]
    if not destroyed:
        lines.append(f"The destroy failed. Put right what its error names. {again}")
    if things is None:
        lines.append(f"The cloud could not be asked what is left. Its names all start with {stack.name}.")
    elif things:
        lines.append("The state does not hold these. Remove them:" if destroyed else "If that fails too, remove these:")
        lines += [f"  {thing.removal}   # {thing}" for thing in things]
    else:
        lines.append("The cloud lists nothing of the test's, so you may instead just remove that folder.")
    if destroyed:
        lines.append(f"Then check again. {again}")
    return "\n".join(lines)
