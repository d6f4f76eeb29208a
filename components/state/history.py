"""What earlier runs of this stack left, read from its state. A preview gets it without calling the cluster.

There are three records: `planned` is saved by every run, `started` once the run may touch the cluster, and `settled`
when it is through. Each is a resource, as a run that fails or is killed saves no stack outputs.
"""

import datetime as dt
import json
from collections.abc import Sequence
from typing import Any

import pulumi

from .. import edits, guards
from ..config import Node, StackConfig
from ..config.errors import refuse
from ..config.load import node_settings_are_public, slips_in
from ..health import backups
from ..health.access import revealed
from .behind import Behind
from .last import LastState
from .private import wait_for
from .rebuilds import Rebuilds
from .revisions import revise
from .stash import keep

_FIXED = "-fixed-settings"


def _stashes(state: LastState) -> dict[str, Any]:
    return {
        name: revealed(outputs["input"]) for name, outputs in state.of_type("keelyard:index:Cluster$pulumi:index:Stash")
    }


def first_name(name: str, config: StackConfig, opts: pulumi.ResourceOptions | None, state: LastState) -> str:
    """The name that the state knows this cluster by. Under any other it would have no history, and no safety checks."""
    stashes = _stashes(state).items()
    clusters = {key.removesuffix(_FIXED): kept["name"] for key, kept in stashes if key.endswith(_FIXED)}
    aliases = opts.aliases or [] if opts else []
    aliased = [alias.name if isinstance(alias, pulumi.Alias) else str(alias).rpartition("::")[2] for alias in aliases]
    renamed = [old for old, cluster in clusters.items() if old in aliased or cluster == config.name]
    return name if name in clusters or not renamed else renamed[0]


class History:
    """Refuses an unsafe edit as it is made, which is before any machine is declared."""

    def __init__(
        self,
        name: str,
        config: StackConfig,
        nodes: Sequence[Node],
        parent: pulumi.Resource,
        state: LastState | None = None,
    ) -> None:
        self._name, self._parent, self.state = name, parent, state or LastState()
        self._settings_are_public = node_settings_are_public(config)
        stashed = _stashes(self.state)
        planned, started, settled = (stashed.get(f"{name}-{stage}", {}) for stage in ("planned", "started", "settled"))
        first = stashed.get(name + _FIXED, {})
        refuse(edits.renamed(config, first))
        has_older_defaults, has_older_digests = edits.older.is_older(started), edits.older.is_older(settled)
        started, settled = self._completed(started), self._completed(settled)
        addons = self.state.objects("keelyard:addons:Addons", name) if has_older_digests else ()
        self.unretained = edits.older.namespaces(addons)
        self.access = self.state.access(name)
        self.nodes: dict[str, Any] = settled.get("nodes", {}) | started.get("nodes", {})
        recorded = planned.get("allowDataLoss", {})
        self.consent = guards.bind_consent(config, nodes, [settled, started], recorded, self.state, self.access)
        snapshot = config.restore.snapshot if config.restore else ""
        self.behind = Behind(self.state, self.access, restores=snapshot not in ("", settled.get("snapshot")))
        self.rebuilds = Rebuilds(config, nodes, self.state, self.access, planned.get("rebuilds", {}), self.consent.ids)
        unsafe = [*edits.unsafe(config, nodes, planned, started, settled, self.rebuilds.due, self.consent)]
        if has_older_defaults:
            unsafe += edits.older.unnamed_controller(config, started)
        refuse([*slips_in(config), *edits.moved(config, first), *unsafe, *self.rebuilds.problems()])
        due, allowed_loss = self.rebuilds.due, self.consent
        live = guards.of_run(config, nodes, started, settled, due, allowed_loss, has_older_defaults=has_older_defaults)
        guards.enforce(live, self.access)
        self.warnings = [*edits.no_schedule(config)]
        self.warnings += self.rebuilds.warnings

        self.is_first_run, self.initialized = not planned, bool(started)
        self.settled, self.began = frozenset(settled.get("nodes", ())), f"{dt.datetime.now(dt.UTC):%FT%TZ}"
        self.upgrades = bool(settled) and settled["version"] != str(config.kubernetes.version)
        # These counts are triggers of `join`: a node that was taken out, or halted for a restore, must join again.
        self.departures = {node: int(count) for node, count in planned.get("departures", {}).items()}
        for node in planned.get("settings", {}).keys() - {node.name for node in nodes}:
            self.departures[node] = self.departures.get(node, 0) + 1
        self.restores = int(planned.get("restores", 0)) + (
            snapshot not in ("", planned.get("snapshot"), planned.get("latest"))
        )
        # A name that comes back gets a new number, and so a new certificate, even if no run has deleted the old one.
        self.users = {who: int(number) for who, number in planned.get("users", {}).items() if who in config.users}
        issued = int(planned.get("usersIssued", 0))
        for who in (who for who in config.users if who not in self.users):
            self.users[who] = issued = issued + 1
        revisions = revise(config, planned.get("revisions", {}))
        self.revisions: dict[str, int] = {setting: one["count"] for setting, one in revisions.items()}
        self._doubts: list[str] = []
        self.snapshot = snapshot  # a name, or `latest` if no control plane could be asked for one
        if snapshot == "latest":
            is_fetched = self.state.triggers(f"{config.name}-fetch-snapshot") == [self.restores]
            if is_fetched:
                self.snapshot = planned.get("latest", snapshot)
            else:
                self.snapshot = self._latest(nodes, has_bucket=bool(config.backup.s3))
        self._versions = dict.fromkeys(settled.get("nodes", ()), settled.get("version")) | settled.get("behind", {})
        self._record = {**edits.record(config, nodes), "restores": self.restores, "snapshot": snapshot}
        self.given_up = edits.disks.given_up(config, nodes, self.consent)
        rebuilt = [*self.rebuilds.begun, *self.rebuilds.due]
        if staying := [node for node in self.given_up if node not in rebuilt]:  # a new machine has new disks
            self._record["givenUp"] = staying
        settings = {name: node["settings"] for name, node in self._record["nodes"].items()}
        self.edits = {
            name: int(planned.get("edits", {}).get(name, 0)) + (planned.get("settings", {}).get(name, digest) != digest)
            for name, digest in settings.items()
        }
        self.news = list(edits.describe(self._record, started, settled, self.snapshot, rebuilt))
        self._digests, before = edits.digests(config), json.loads(self.state.mark(f"{name}-settings") or "{}")
        if before and has_older_digests:
            before = edits.older.digests(config, before)
        self.news += [
            *self._doubts,
            *dict.fromkeys(edits.disks.describe(config, nodes, settled)),
            *(edits.changes(config, before) if before else edits.openings(config, {})),
        ]

        keep(name + _FIXED, edits.fixed_settings(config), parent)
        plan = {"departures": self.departures, "restores": self.restores, "snapshot": snapshot}
        plan |= {"settings": self._with_digests(settings), "edits": self.edits} | (
            {"latest": self.snapshot} if snapshot == "latest" else {}
        )
        if issued:
            plan |= {"users": self.users, "usersIssued": issued}
        if others := edits.settings_of_other_sites(config):
            plan["sites"] = others
        if self.consent.bound:
            plan["allowDataLoss"] = self.consent.bound
        if revisions:
            plan["revisions"] = revisions
        if self.rebuilds.earlier:
            plan["rebuilds"] = self.rebuilds.earlier
        wait_for(pulumi.Stash(f"{name}-planned", input=plan, opts=pulumi.ResourceOptions(parent=parent)).urn)

    def _with_digests(self, by_node: dict[str, Any]) -> pulumi.Input[dict[str, Any]]:
        """Encrypts digests of the nodes' settings if one may be secret, as a short secret could be guessed."""
        return by_node if self._settings_are_public else pulumi.Output.secret(by_node)

    def _completed(self, record: dict[str, Any]) -> dict[str, Any]:
        if not edits.older.is_older(record):
            return record
        addons = self.state.objects("keelyard:addons:Addons", self._name)
        return edits.older.completed(record, (outputs for _, _, outputs in addons))

    def _latest(self, nodes: Sequence[Node], *, has_bucket: bool) -> str:
        """Returns the newest snapshot's name, or `latest` if the restore itself must look for it."""
        if not self.access:
            return "latest"
        listing = backups.candidates(self.access, [node.name for node in nodes], has_bucket=has_bucket)
        found, gaps = wait_for(pulumi.Output.from_input(listing))
        self._doubts = [
            f"Restore: {name} could not list all, so there may be a newer one. {gaps[name]}" for name in gaps
        ]
        return str(found[-1]) if found else "latest"

    def reached(self, stage: str, after: pulumi.Resource) -> pulumi.Resource:
        whole = self._record | {"nodes": self._with_digests(self._record["nodes"])}

        def with_behind(skipped: list[str]) -> dict[str, Any]:
            behind = {name: self._versions.get(name, self._record["version"]) for name in skipped}
            return whole | ({"behind": behind} if behind else {})

        record = self.behind.skipped().apply(with_behind) if stage == "settled" else whole
        options = pulumi.ResourceOptions(parent=self._parent, depends_on=[after])
        if stage == "settled":
            digests = pulumi.Output.secret(json.dumps(self._digests, sort_keys=True))
            pulumi.Stash(f"{self._name}-settings", input=digests, opts=options)
        return pulumi.Stash(f"{self._name}-{stage}", input=record, opts=options)
