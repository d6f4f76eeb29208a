"""`maintenance.rebuild`: a new value for a machine has it made anew, under its name."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from pulumi import Resource, ResourceOptions, Stash

from .. import sites
from ..config import Node, Problem, StackConfig
from ..config.errors import nearest
from ..health.access import Access
from ..health.disks import flush_disks
from ..kubeadm.api import Shell
from ..membership import steps
from ..membership.apply import Applier
from ..membership.picture import Wanted
from ..ssh import hooks
from ..ssh.client import Say, Unreachable
from .last import LastState

_PATH = "maintenance.rebuild"


class Rebuild(NamedTuple):
    """For the resource that is the machine."""

    suffix: str = ""  # of its replacement trigger
    after: Sequence[Resource] = ()
    is_due: bool = False  # in this run


class Rebuilds:
    """The last value stays in the state, so taking it out of the file rebuilds nothing."""

    def __init__(
        self,
        config: StackConfig,
        nodes: Sequence[Node],
        state: LastState,
        access: Access | None,
        earlier: Mapping[str, Sequence[str]],
        may_lose: frozenset[str],
    ) -> None:
        """`earlier` is as the last run left it: by machine, the values before its last."""
        self._config, self._nodes, self._access = config, {node.name: node for node in nodes}, access
        self._may_lose = may_lose
        self._machines = [*self._nodes, *(name for kind in sites.kinds() for name in kind.other_machines(config))]
        done = {name: state.mark(f"{name}-rebuild") for name in self._machines}
        asked = config.maintenance.rebuild
        # Undoing an edit brings back an old value, and must not cost the disk again.
        new = {name: value for name, value in asked.items() if value not in earlier.get(name, ())}
        self.warnings = [
            f"{_PATH}: {name} was rebuilt for {value} before, so it stays. Remove the entry, or use a new value."
            for name, value in asked.items()
            if name not in new and value != done.get(name)
        ]
        self.values = {name: value for name in done if (value := new.get(name) or done[name])}
        used = {name: {*earlier.get(name, ()), done[name]} - {None, value} for name, value in self.values.items()}
        self.earlier = {name: sorted(values) for name, values in used.items() if values}
        # Also a machine whose join has failed, as it may have become a voter of etcd.
        joined = {name for name in self._nodes if state.triggers(f"{name}-join")}
        self._exist = exist = {*joined, *(access.machines if access else ())}
        self.due = [name for name in self._machines if name in exist and self.values.get(name) != done[name]]
        # Its node has left, and then the run failed. The next run replaces it, whatever the file says.
        made = state.mark(f"{config.name}-rebuilt") or {}
        self.begun = [
            name for name, value in self.values.items() if name in exist and done[name] == value != made.get(name)
        ]

    def problems(self) -> Iterator[Problem]:
        for name in self._config.maintenance.rebuild:
            if name not in self._machines:
                guess = nearest(name, self._machines)
                yield Problem(
                    _PATH, f"{name} is no machine of this stack file. " + (f"Try {guess}" if guess else "Remove it")
                )
            elif name in self._nodes and self._nodes[name].host:
                remedy = f"To reset it, {self._nodes[name].how_to_reset}"
                yield Problem(_PATH, f"{name} is an existing host, which Keelyard can't make anew. {remedy}")
        control_planes = [name for name, node in self._nodes.items() if node.is_control_plane and name in self._exist]
        if not self.due:
            return
        if len(self.due) > 1:
            yield Problem(_PATH, f"{', '.join(self.due)} would be away together. Rebuild one in each run")
        elif not self._access:
            yield Problem(_PATH, "this release has not run on this stack yet. First run `pulumi up` without it")
        elif control_planes == self.due and not self._config.join:
            remedy = (
                "Give it a new number instead, as in `nodes: [2]`: the new one then joins before the old one leaves"
            )
            yield Problem(_PATH, f"{self.due[0]} is the only control plane, and etcd would go with it. {remedy}")

    def declare(self, parent: Resource) -> dict[str, Rebuild]:
        return {
            name: Rebuild(f" {value}", [self._step(name, parent)], name in (*self.due, *self.begun))
            for name, value in self.values.items()
        }

    def note_made(self, parent: Resource, after: Sequence[Resource]) -> None:
        """`after` ends once every machine is there."""
        if self.values:
            Stash(
                f"{self._config.name}-rebuilt", input=self.values, opts=ResourceOptions(parent=parent, depends_on=after)
            )

    def _step(self, name: str, parent: Resource) -> Resource:
        async def work(say: Say) -> None:
            if self._access and name in self.due and name in self._nodes:
                maintenance = self._config.maintenance
                wanted = Wanted(self._config.name, self._access.version, {}, may_lose=self._may_lose)
                wanted = replace(wanted, force_drain=maintenance.force_drain, drain_seconds=maintenance.drain_timeout)
                await steps.remove_one(Applier(self._access.api(Shell("rebuild", say)), wanted, say), name)
                await flush_disks(self._access, [name] if self._nodes[name].pool.data_disks else [], say)
            elif self._access and name in self.due and name in self._access.others:
                with suppress(Unreachable):  # then its twin, if it has one, serves already
                    files = ("ssh/scripts/reboot", "ssh/scripts/step-aside")
                    await Shell("rebuild", say, patience=0).on(self._access.host(name), *files)

        return hooks.task(f"{name}-rebuild", self.values[name], work, parent, [])
