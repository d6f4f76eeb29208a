"""When each step of a `pulumi up` ran, from the engine's events, and which of them the run had to wait for."""

import json
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from tools.sandbox.errors import SandboxError
from tools.sandbox.home import Record
from tools.sandbox.workspace import Workspace


@dataclass(frozen=True)
class Span:
    urn: str
    start: float
    end: float

    @property
    def name(self) -> str:
        return self.urn.rpartition("::")[2]


@dataclass(frozen=True)
class Timeline:
    spans: list[Span]
    critical: list[Span]
    seconds: float


def spans(events: Iterable[tuple[float, Record]]) -> list[Span]:
    starts, found = {}, []
    for moment, event in events:
        step = (event.get("resourcePreEvent") or event.get("resOutputsEvent") or {}).get("metadata")
        if not step or step["op"] == "same" or not (step["new"] or step["old"]).get("custom"):
            continue
        if "resourcePreEvent" in event:
            starts[step["urn"]] = moment
        else:
            found.append(Span(step["urn"], starts[step["urn"]], moment))
    return sorted(found, key=lambda span: span.start)


def critical_path(all_spans: Sequence[Span], needs: Mapping[str, Sequence[str]]) -> list[Span]:
    """From the step that ended last, back through whichever of its dependencies ended last."""
    by_urn = {span.urn: span for span in all_spans}

    def ran(urns: Iterable[str], seen: set[str]) -> Iterable[Span]:
        for urn in set(urns) - seen:
            seen.add(urn)
            yield from [by_urn[urn]] if urn in by_urn else ran(needs.get(urn, ()), seen)

    path, candidates = [], list(all_spans)
    while candidates:
        path.append(max(candidates, key=lambda span: span.end))
        candidates = list(ran(needs.get(path[-1].urn, ()), set()))
    return path[::-1]


def of_up(workspace: Workspace) -> Timeline:
    """The events' own times are whole seconds, so each is timed as it arrives."""
    started, command = time.monotonic(), workspace.command("pulumi", "up", "--yes", "--skip-preview", "--json")
    with subprocess.Popen(command, env=workspace.environment(), stdout=subprocess.PIPE) as process:
        assert process.stdout
        lines = [(time.monotonic() - started, line) for line in process.stdout]
    seconds, events = time.monotonic() - started, [(moment, json.loads(line)) for moment, line in lines]
    if process.returncode:
        said = (event["diagnosticEvent"] for _, event in events if "diagnosticEvent" in event)
        raise SandboxError("".join(note["message"] for note in said if note["severity"] == "error"))
    state = workspace.state_file(workspace.stack)
    assert state
    resources = json.loads(state.read_text())["checkpoint"]["latest"]["resources"]
    needs = {r["urn"]: [*r.get("dependencies", ()), r.get("provider", "").rpartition("::")[0]] for r in resources}
    found = spans(events)
    return Timeline(found, critical_path(found, needs), seconds)
