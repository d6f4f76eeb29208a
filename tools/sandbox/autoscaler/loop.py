"""One scan after another: look, grow, shrink, and report."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from . import Record, decisions, nodes, status
from .clients import Client, Failed
from .cloud import Cloud
from .fit import Room, place
from .removal import Removal, mark
from .settings import Group, Settings

_SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
_LONGEST_MESSAGE = 500


def log(line: str) -> None:
    print(time.strftime("%T"), line, file=sys.stderr, flush=True)


@dataclass
class _Pool:
    """A group, as the last scan found it."""

    group: Group
    servers: list[Record] = field(default_factory=list)
    registered: dict[int, Record] = field(default_factory=dict)  # the Nodes, by their servers' ids
    unregistered_since: dict[int, float] = field(default_factory=dict)
    has_been_ready: set[int] = field(default_factory=set)
    sample: Record | None = None
    backoff: Record = field(default_factory=dict)
    backoff_ends: float = 0


class Autoscaler:
    def __init__(
        self, settings: Settings, cloud: Cloud, kubernetes: Client, clock: Callable[[], float] = time.time
    ) -> None:
        self._flags, self._cloud, self._kubernetes, self._clock = settings.flags, cloud, kubernetes, clock
        self._pools = {group.name: _Pool(group) for group in settings.groups}
        self._unneeded_since: dict[str, float] = {}
        self._removals: dict[int, Removal] = {}
        self._now = self._last_grown = clock()  # so nothing shrinks just after a start
        self._cordons = self._flags.cordon_node_before_terminating
        if self._cordons is None:  # on from 1.34, and the autoscaler's minor is the cluster's
            self._cordons = int(kubernetes.call("GET", "/version")["minor"].rstrip("+")) >= 34

    def _list(self, path: str) -> list[Record]:
        items: list[Record] = self._kubernetes.call("GET", path)["items"]
        return items

    def scan(self) -> None:
        self._now = self._clock()
        all_nodes = self._list("/api/v1/nodes")
        pods = [pod for pod in self._list("/api/v1/pods") if pod["status"].get("phase") not in ("Succeeded", "Failed")]
        self._advance_removals(pods)
        for pool in self._pools.values():
            self._look_at(pool, all_nodes)
            self._delete_unregistered(pool)
        rooms = [nodes.room_of(node, pods) for node in all_nodes if nodes.takes_pods(node)]
        self._grow(rooms, [pod for pod in pods if decisions.is_unschedulable(pod)])
        self._shrink(rooms, pods)
        status.write(self._kubernetes, [self._status(pool) for pool in self._pools.values()], self._now)

    def _look_at(self, pool: _Pool, all_nodes: list[Record]) -> None:
        by_id = {node["spec"].get("providerID"): node for node in all_nodes}
        pool.servers = self._cloud.servers(pool.group)
        ids = [server["id"] for server in pool.servers]
        pool.registered = {id: by_id[f"hcloud://{id}"] for id in ids if f"hcloud://{id}" in by_id}
        pool.unregistered_since = {
            id: pool.unregistered_since.get(id, self._now) for id in ids if id not in pool.registered
        }
        for id, node in pool.registered.items():
            if nodes.is_ready(node):
                pool.has_been_ready.add(id)
            if nodes.is_good_sample(node, self._now):
                pool.sample = node
            if nodes.has_taint(node, nodes.TO_BE_DELETED) and id not in self._removals:  # it failed, or we restarted
                mark(self._kubernetes, node["metadata"]["name"], None, cordons=self._cordons)

    def _overdue(self, pool: _Pool) -> list[Record]:
        earliest = self._now - self._flags.max_node_provision_time
        return [server for server in pool.servers if pool.unregistered_since.get(server["id"], self._now) < earliest]

    def _starting(self, pool: _Pool) -> list[Record]:
        unready = (node for id, node in pool.registered.items() if id not in pool.has_been_ready)
        return [node for node in unready if nodes.age(node, self._now) < self._flags.max_node_provision_time]

    def _upcoming(self, pool: _Pool) -> int:
        return len(pool.servers) - len(pool.registered) - len(self._overdue(pool)) + len(self._starting(pool))

    def _spare(self, pool: _Pool) -> int:
        """How many may go before the group is at its minimum."""
        return max(sum(server["id"] not in self._removals for server in pool.servers) - pool.group.least, 0)

    def _back_off(self, pool: _Pool, code: str, message: str) -> None:
        log(f"{pool.group.name}: {message}")
        pool.backoff = {"errorCode": code, "errorMessage": message[:_LONGEST_MESSAGE]}
        pool.backoff_ends = self._now + self._flags.initial_node_group_backoff_duration

    def _delete_unregistered(self, pool: _Pool) -> None:
        """As upstream, it keeps those that the minimum needs."""
        for server in self._overdue(pool)[: self._spare(pool)]:
            self._back_off(pool, "timeout", f"Scale-up timed out for node group {pool.group.name}")
            log(f"deleting {server['name']}, which never registered")
            self._cloud.delete(server)
            pool.servers.remove(server)

    def _grow(self, rooms: list[Room], pending: list[Record]) -> None:
        able = [pool for pool in self._pools.values() if self._now >= pool.backoff_ends]
        if pending and (best := self._least_wasteful(able, rooms, pending)):
            self._add(self._pools[best.group.name], best.servers)
        elif self._flags.enforce_node_group_min_size:
            for pool in able:
                if (lacking := min(pool.group.least, pool.group.most) - len(pool.servers)) > 0:
                    self._add(pool, lacking)

    def _least_wasteful(self, able: list[_Pool], rooms: list[Room], pending: list[Record]) -> decisions.Growth | None:
        """Pods that fit a node are put in its room, which keeps that node from looking empty."""
        daemon_sets = self._list("/apis/apps/v1/daemonsets")
        templates = {
            name: nodes.template(self._cloud, pool.group, pool.sample, daemon_sets)
            for name, pool in self._pools.items()
        }
        coming = [templates[name].copy() for name, pool in self._pools.items() for _ in range(self._upcoming(pool))]
        homeless = [pod for pod in pending if not place(pod, rooms + coming)]
        options = (
            decisions.growth(pool.group, templates[pool.group.name], homeless, pool.group.most - len(pool.servers))
            for pool in able
        )
        return min(filter(None, options), key=lambda option: option.waste, default=None)

    def _add(self, pool: _Pool, count: int) -> None:
        log(f"growing {pool.group.name} from {len(pool.servers)} to {len(pool.servers) + count}")
        try:
            self._cloud.grow(pool.group, count)
            self._last_grown = self._now
        except Failed as error:
            self._back_off(pool, "cloudProviderError", f"failed to increase node group size: {error}")
        pool.servers = self._cloud.servers(pool.group)

    def _shrink(self, rooms: list[Room], pods: list[Record]) -> None:
        candidates = {
            node["metadata"]["name"]: (pool, server, node)
            for pool in self._pools.values()
            for server in pool.servers
            if (node := pool.registered.get(server["id"]))
            and self._spare(pool)
            and server["id"] not in self._removals
            and node not in self._starting(pool)
            and node["metadata"].get("annotations", {}).get(_SCALE_DOWN_DISABLED) != "true"
        }
        budgets = self._list("/apis/policy/v1/poddisruptionbudgets") if candidates else []
        own_rooms = [nodes.room_of(node, pods) for _, _, node in candidates.values()]
        unneeded = decisions.unneeded(own_rooms, rooms, budgets, self._flags)
        self._unneeded_since = {name: self._unneeded_since.get(name, self._now) for name in unneeded}
        if self._now - self._last_grown < self._flags.scale_down_delay_after_add:
            return
        for name, since in self._unneeded_since.items():
            pool, server, node = candidates[name]
            wait = self._flags.scale_down_unneeded_time if nodes.is_ready(node) else self._flags.scale_down_unready_time
            if self._now - since >= wait and self._spare(pool):
                log(f"{name} is not needed")
                mark(self._kubernetes, name, self._now, cordons=self._cordons)
                drains_at = self._clock() + self._flags.node_delete_delay_after_taint
                self._removals[server["id"]] = Removal(name, server, drains_at)

    def _advance_removals(self, pods: list[Record]) -> None:
        for id, removal in list(self._removals.items()):
            try:
                if removal.advance(self._kubernetes, self._cloud, pods, self._now):
                    log(f"deleted the server of {removal.node}")
                    del self._removals[id]
            except Failed as error:
                log(f"could not remove {removal.node}: {error}")
                del self._removals[id]

    def _status(self, pool: _Pool) -> Record:
        names = {node["metadata"]["name"] for node in pool.registered.values()}
        ready, starting = sum(map(nodes.is_ready, pool.registered.values())), len(self._starting(pool))
        overdue, unneeded = len(self._overdue(pool)), len(names & self._unneeded_since.keys())
        scale_up: Record = {"status": "InProgress" if self._upcoming(pool) else "NoActivity"}
        if self._now < pool.backoff_ends:
            scale_up = {"status": "Backoff", "backoffInfo": pool.backoff}
        return {
            "name": pool.group.name,
            "health": {
                "status": "Healthy",
                "nodeCounts": {
                    **({"registered": {"total": len(names), "ready": ready, "notStarted": starting}} if names else {}),
                    "longUnregistered": overdue,
                    "unregistered": len(pool.servers) - len(names) - overdue,
                },
                "cloudProviderTarget": len(pool.servers),
                "minSize": pool.group.least,
                "maxSize": pool.group.most,
            },
            "scaleUp": scale_up,
            "scaleDown": {"status": "CandidatesPresent", "candidates": unneeded}
            if unneeded
            else {"status": "NoCandidates"},
        }
