"""A run, from top to bottom."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from components.config import parse

from . import accounts, checks, cleanup, preflight
from .errors import Failed, Interrupted, Refused
from .plan import Plan, Settings
from .redact import Redactor
from .report import Report
from .stack import Stack, folders
from .terminal import Terminal

PASSED, FAILED, REFUSED, NOT_CLEAN = 0, 1, 2, 3


class Run:
    def __init__(self, folder: Path, terminal: Terminal, redactor: Redactor) -> None:
        self._terminal, self._stack = terminal, Stack(folder, terminal, redactor)
        self._report = Report(terminal, redactor)

    def test(self, plan: Plan, report_file: Path, *, agreed: bool) -> int:
        stack, account = self._stack, accounts.of(plan.config)
        preflight.require_programs("pulumi", "kubectl", "ssh", "curl")
        _require_writable(report_file)
        preflight.require_empty(account)
        for other in folders().glob("*/settings.json"):
            self._terminal.say_verbatim(f"Another run has not finished its clean-up, or is under way: {other.parent}")
        stack.folder.mkdir(mode=0o700, parents=True)
        with self._lock():
            try:
                self._get_consent(plan, agreed=agreed)
            except BaseException:
                shutil.rmtree(stack.folder)
                raise
            try:
                self._terminal.say_verbatim(f"If this run is killed, finish it with:\n  {cleanup.command(stack)}")
                self._exercise(plan, account)
            except Failed:
                with suppress(Interrupted):
                    self._explain_failure()
            except Interrupted:
                pass
            finally:
                unfinished = cleanup.clean_up(stack, account, self._report)
        return self._conclude(unfinished, report_file)

    def _get_consent(self, plan: Plan, *, agreed: bool) -> None:
        stack, say = self._stack, self._terminal.say
        say(f"The test builds the cluster {stack.name} with one node, adds a second, and destroys it.")
        if plan.left_out:
            say(f"It leaves out your pools' sizes and addresses, and: {', '.join(plan.left_out)}.")
        self._report.describe(plan.config, stack.programs)
        preflight.require_free_addresses(stack.programs, plan.config)
        say("Previewing...")
        try:
            stack.create(plan.edited)
            stack.configure(plan.edited)
            cost = preflight.cost(plan.config, stack.preview())
        except Failed as failure:
            raise Refused(f"{failure}:\n{preflight.diagnostics(failure.output)}") from None
        say(f"\n{cost}\n")
        if not agreed and self._terminal.ask("Type yes to build it on your account:").lower() != "yes":
            raise Refused("The answer was not yes. To run the test unattended, pass --yes.")

    def _exercise(self, plan: Plan, account: accounts.Account) -> None:
        stack, step = self._stack, self._report.step
        with step("build one control plane"):
            stack.configure(plan.first)
            stack.apply("up")
        self._check("check the new cluster", plan.first, account)
        with step("edit: add a worker"):
            stack.configure(plan.edited)
            stack.apply("up")
        self._check("check the edited cluster", plan.edited, account)
        with step("refresh, and expect no changes"):
            stack.apply("refresh")
            stack.preview("--expect-no-changes")

    def _check(self, name: str, settings: Settings, account: accounts.Account) -> None:
        with self._report.step(name) as step:
            for seen in checks.look(self._stack, account, parse(settings)):
                self._report.note(step, seen)

    def _explain_failure(self) -> None:
        step = self._report.steps[-1]
        self._terminal.say("\n".join(preflight.diagnostics(step.output).splitlines()[-20:]))
        step.output += f"\n{checks.evidence(self._stack)}"

    def finish(self, report_file: Path) -> int:
        """Cleans up after a run that could not."""
        stack = self._stack
        try:
            config = stack.reopen()
        except (OSError, ValueError):
            raise Refused(f"{stack.folder} is not the folder of a live test. They are in {folders()}.") from None
        account = accounts.of(config)
        preflight.require_programs("pulumi")
        _require_writable(report_file)
        with self._lock():
            if running := stack.running_pulumi():
                raise Refused(f"That run's Pulumi is still at work. Wait, or stop it with `kill -INT {running[0]}`.")
            self._report.describe(config, stack.programs)
            unfinished = cleanup.clean_up(stack, account, self._report)
        return self._conclude(unfinished, report_file)

    @contextmanager
    def _lock(self) -> Iterator[None]:
        try:
            with FileLock(self._stack.folder / "run.lock", timeout=0):
                yield
        except Timeout:
            raise Refused(f"The run in {self._stack.folder} is still under way, and will clean up itself.") from None

    def _conclude(self, unfinished: str | None, report_file: Path) -> int:
        bad = next((step for step in self._report.steps if step.result != "passed"), None)
        verdict = f'Did not pass: "{bad.name}" {bad.result}.' if bad else "Passed."
        verdict += " The clean-up is NOT finished." if unfinished else " Nothing is left on the account."
        text = self._report.text(verdict)
        try:
            report_file.write_text(text, errors="replace")
            self._terminal.say_verbatim(f"\n{verdict}\nThe report is {report_file}. Read it before you send it.")
        except OSError as error:
            self._terminal.say(f"\n{report_file} can't be written ({error.strerror}), so here it is:\n\n{text}")
        if unfinished:
            self._terminal.say_verbatim(f"\n{unfinished}")
            return NOT_CLEAN
        if bad and self._terminal.signal and bad.result != "FAILED":
            return 128 + self._terminal.signal
        return FAILED if bad else PASSED


def _require_writable(file: Path) -> None:
    try:
        file.touch(exist_ok=False)
        file.unlink()
    except OSError as error:
        raise Refused(f"The report can't go to {file}: {error.strerror}. Name a new file with --report.") from None
