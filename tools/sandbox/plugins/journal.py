"""Writes down every step that a stand-in takes, and fails the ones that a test asks for."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch

from ..home import Home, Record
from ..recorder import machines
from .plugin import HalfMade, Refused, Resource


def note(home: Home, entry: Record) -> None:
    with (home.path / "journal.jsonl").open("ab", buffering=0) as journal:
        journal.write(json.dumps(entry).encode() + b"\n")


def _take_fault(home: Home, operation: str, resource: Resource) -> str | None:
    """`faults.steps` maps a pattern such as `create *-join` to `before`, `halfway` or `after`. Each fires once.

    Where resources share a name, `create PrimaryIp cluster-gateway` picks one. Without nodes, a step that
    the program sends itself is `run dev-control-1-prepare`, or `run remove-nodes`.
    """
    if not home.read("faults").get("steps"):
        return None
    with home.edit("faults") as faults:
        label, exact = f"{operation} {resource.name}", f"{operation} {resource.kind} {resource.name}"
        pattern = next((pattern for pattern in faults["steps"] if pattern == exact or fnmatch(label, pattern)), None)
        return None if pattern is None else str(faults["steps"].pop(pattern))


@contextmanager
def step(home: Home, operation: str, resource: Resource, inputs: Record) -> Iterator[None]:
    entry = {"operation": operation, "type": resource.type, "name": resource.name}
    fault = _take_fault(home, operation, resource)
    if fault == "before":
        raise Refused("injected failure")
    note(home, {**entry, "event": "start"})
    yield
    if operation == "delete" and resource.kind in ("Server", "VmLegacy") and not home.has_nodes:
        machines.delete(home, resource.name)
    # A sandbox with nodes keeps inputs out, as they hold its cluster's keys.
    note(home, {**entry, "event": "done", "inputs": {} if home.has_nodes else inputs})
    if fault == "halfway":
        raise HalfMade("injected failure: it got its id, and then went wrong")
    if fault == "after" and resource.type.startswith(("command:", "ssh")):
        raise Refused("injected failure: the step ran, but its reply was lost")


def read(home: Home) -> list[Record]:
    journal = home.path / "journal.jsonl"
    return [json.loads(line) for line in journal.read_text().splitlines()] if journal.exists() else []
