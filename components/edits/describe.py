"""Says in words what a run will do to which nodes."""

from collections.abc import Iterator, Sequence

from .record import Record

_MOST_NAMED = 12


def _names(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def describe(new: Record, started: Record, settled: Record, snapshot: str, rebuilt: Sequence[str]) -> Iterator[str]:
    """Each sentence starts with a verb and a colon, which the pull request comment relies on."""
    nodes, before = new["nodes"], settled.get("nodes", {})
    staying = [name for name in nodes if name in before]
    if snapshot and new["restores"] != settled.get("restores"):
        named = "the newest snapshot that can be found" if snapshot == "latest" else snapshot
        yield f"Restore: the cluster goes back to {named}. All that was written since is lost."
    for name in rebuilt:
        yield f"Rebuild: {name}{', once drained and out of the cluster' * (name in nodes)}. Its disk is lost."
    if behind := [name for name in settled.get("behind", ()) if name in nodes]:
        yield f"Catch up: {_names(behind)}, if back."
    if new.get("adopts") and not settled:
        yield (
            f"Adopt: {_names([*nodes])}. The kubelets restart in turn, and then each API server, controller manager "
            "and scheduler. etcd and the pods keep running. docs/adopting.md lists all that changes."
        )
    elif added := [name for name in nodes if name not in before]:
        yield f"Add: {_names(added)}."
    if staying and new["version"] != settled["version"]:
        yield f"Upgrade: {_names(staying)}, from {settled['version']} to {new['version']}, each drained in turn."
    if changed := [name for name in staying if nodes[name]["settings"] != before[name]["settings"]]:
        yield f"Reconfigure: {_names(changed)}, in turn."
    if staying and new["reboot"] and new["reboot"] != settled["reboot"]:
        yield f"Reboot: {_names(staying)}, each drained in turn."
    if settled and new["rotation"] != settled["rotation"]:
        yield "Rotate: the admin gets a new kubeconfig, and the old one stops working."
    leaving = {name: node for name, node in sorted((before | started.get("nodes", {})).items()) if name not in nodes}
    if deleted := [name for name, node in leaving.items() if not node["existing"]]:
        yield f"Delete: {_names(deleted)}, once drained and out of the cluster."
    if reset := [name for name, node in leaving.items() if node["existing"]]:
        yield f"Reset: {_names(reset)}, once drained and out of the cluster. One that doesn't answer is left as it is."
