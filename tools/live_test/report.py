"""The steps of a run and how each went, as a page that a user can send us."""

import platform
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib import metadata

from components.config import StackConfig, plan_nodes

from .errors import Failed, Interrupted
from .programs import Programs
from .redact import Redactor
from .stack import ROOT
from .terminal import Terminal

_MOST_LINES = 200
_PACKAGES = ("pulumi", "pulumi-command", "pulumi-hcloud", "pulumi-kubernetes", "pulumi-proxmoxve")


@dataclass
class Step:
    name: str
    result: str = "passed"
    seconds: float = 0
    notes: list[str] = field(default_factory=list)
    output: str = ""


class Report:
    def __init__(self, terminal: Terminal, redactor: Redactor) -> None:
        self._terminal, self._redactor = terminal, redactor
        self.facts: dict[str, object] = {"started": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"}
        self.steps: list[Step] = []

    def describe(self, config: StackConfig, programs: Programs) -> None:
        """Names chosen facts. The settings as a whole could hold anything."""
        self.facts |= {"cluster": config.name, "Kubernetes": config.kubernetes.version}
        self.facts |= {"runtime": config.kubernetes.runtime, "ingress": config.ingress.controller}
        pool = plan_nodes(config)[0].pool
        if site := config.hetzner:
            machine = f"{pool.server_type or site.default_server_type} with {pool.image or site.image}"
            self.facts["site"] = f"Hetzner, {machine} in {site.location}"
            for cidr in site.admin_cidrs:
                self._redactor.add_personal(cidr.partition("/")[0], "[admin address]")
        if config.proxmox:
            self.facts["site"] = f"Proxmox, from {'an image' if config.proxmox.image else 'a template'}"
            host = config.proxmox.endpoint.removeprefix("https://").rpartition(":")[0]
            self._redactor.add_personal(host, "[proxmox]")
        self.facts["computer"] = f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"
        self.facts["packages"] = ", ".join(f"{name} {metadata.version(name)}" for name in _PACKAGES)
        commit = ("git", "-C", str(ROOT), "describe", "--always", "--dirty")
        for name, command in (("Keelyard", commit), ("Pulumi", ("pulumi", "version"))):
            self.facts[name] = "unknown"
            with suppress(Failed):
                self.facts[name] = programs.run(*command).strip()

    @contextmanager
    def step(self, name: str) -> Iterator[Step]:
        """Records what the block raises, and raises it on. A mistake of the test's own becomes a Failed."""
        self._terminal.say(f"\n== {name}")
        step, started = Step(name), time.monotonic()
        self.steps.append(step)
        try:
            yield step
        except Interrupted as why:
            step.result = str(why)
            raise
        except Exception as error:
            failure = error if isinstance(error, Failed) else Failed("an error in the test", traceback.format_exc())
            step.result, step.output = "FAILED", failure.output
            self.note(step, f"Failed: {failure}")
            raise failure from None
        finally:
            step.seconds = time.monotonic() - started

    def note(self, step: Step, text: str) -> None:
        step.notes.append(text)
        self._terminal.say(text)

    def text(self, verdict: str) -> str:
        lines = ["# Keelyard live test", "", verdict, "", *(f"- {key}: {value}" for key, value in self.facts.items())]
        lines += ["", "| step | result | seconds |", "|---|---|---|"]
        lines += [f"| {step.name} | {step.result} | {step.seconds:.0f} |" for step in self.steps]
        for step in self.steps:
            # Before it is cut, as half a key is harder to recognise.
            output = self._redactor.for_screen(step.output).strip("\n").splitlines()[-_MOST_LINES:]
            if step.notes or output:
                lines += ["", f"## {step.name}", "", *(f"- {note}" for note in step.notes)]
                lines += ["", *(f"    {line[:1000]}" for line in output)] if output else []
        return self._redactor.for_report("\n".join(lines) + "\n")
