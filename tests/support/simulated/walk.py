"""Takes a simulated stack through random edits, failures and undos, and holds each run to Keelyard's promises."""

import copy
import random
import re

from components.config import ConfigError, parse, plan_nodes
from components.history.due import wanted_in
from components.live.membership.picture import numbers
from tests.support.every_setting import AT_HOME, PRIVATE_KEY, SETTINGS, with_edit_of
from tests.support.stack import edited
from tests.support.stacks import PROXMOX, TWO_WORKERS
from tools.sandbox.recorder import machines

from .stack import SimulatedStack

_HOSTS = {
    "kubernetes": {"version": "1.34.3"},
    "apiEndpoint": {"virtualIp": "192.168.1.10"},
    "ssh": {"privateKey": PRIVATE_KEY},
    "pools": {
        "control": {"role": "control-plane", "hosts": {"1": {"address": "192.168.1.50"}}},
        "general": {"hosts": {"1": {"address": "192.168.1.51"}, "x": {"address": "192.168.1.52"}}},
    },
}
FILES = {
    "hetzner": TWO_WORKERS,
    "proxmox": edited(PROXMOX, {"pools.control.count": 1, "pools.general.firstAddress": "192.168.1.21/24"}),
    "hosts": _HOSTS,
    "two sites": edited(TWO_WORKERS, {"ssh.privateKey": PRIVATE_KEY, "pools.far": AT_HOME, "pools.general.count": 1}),
}
# Steps whose work no edit takes back.
_FOR_GOOD = re.compile(
    r"-(reboot|rebuild|verify|bridge-etcd|bridge-etcd-ahead|mark-run|copy-state|crds|retain-volumes|make-namespaces"
    r"|announce-nodes|withdraw-nodes|power-off|last-snapshot|end-pods|powered-off|apps-note-[a-z-]+|check-data"
    r"|move-volumes|name-volumes|restore-volumes|restore-objects)$"
)
_FAULTS = (".", ".", "prepare|upkeep", "upgrade-node", "drain", "join", "reboot", "verify", "^delete ", "remove-nodes")
_NEW_POOL = {
    "hetzner": {"count": 1},
    "proxmox": {"count": 1, "firstAddress": "192.168.1.91/24"},
    "hosts": {"hosts": {"z": {"address": "192.168.1.99"}}},
}
# A walk with a theme keeps to a few settings and faults, so that it soon tries them in many orders.
THEMES = {
    "disks": ("dataDisks|general.count|allowDataLoss", ("join", "upgrade-node", "verify", "^delete ")),
    "reboots": ("maintenance.reboot|general.count", ("reboot", "drain", "verify")),
    "deletes": ("general.count|general.hosts", ("remove-nodes", "verify", "^delete ", "^delete ")),
}
_ENDS = ("before", "after", "kill")
_MOST_NODES = 6  # more would only take longer
_NAMES_IT = {
    "deleted": "Delete|Reset|Rebuild",
    "deleted node": "Delete|Reset|Rebuild|Add",
    "drained": "Delete|Reset|Rebuild|Upgrade|Reboot|Catch up|Add",
    "restarted": "Upgrade|Reconfigure|Reboot|Catch up|Add",
    "stopped": "Stop",
    "started": "Start",
}


def _nodes(file):
    return plan_nodes(parse(file, default_name="dev"))


def _is_powered_off(file):
    return parse(file, default_name="dev").maintenance.powered_off


def _is_valid(file):
    try:
        return 0 < len(_nodes(file)) <= _MOST_NODES
    except ConfigError:
        return False


class Walk:
    """`log` has a line for each run, for the report of a broken promise."""

    def __init__(self, seed, theme=None):
        self._paths, self._faults = THEMES.get(theme, (".", _FAULTS))
        self._share_of_acts = 0.9 if theme else 0.5
        self._dice, self._stack = random.Random(seed), SimulatedStack(seed)
        self._world, self._file = self._stack.world, list(FILES.values())[seed % len(FILES)]
        self._files, self._states = [self._file], []
        self._has_failed = False
        self._is_kept = {}  # by disk, what the last file that had it said
        self.log = []

    def go(self, rounds):
        for _ in range(rounds):
            self._switch_a_worker()
            if self._states and self._dice.random() < 0.05:
                self._try_an_older_state()
                continue
            before, (file, what) = self._file, self._next_file()
            if file != before and self._dice.random() < 0.25:  # an edit that fails early, and is taken back at once
                self._up(file, what, fault=(".", self._dice.choice([0, 0, 1, 3]), self._dice.choice(_ENDS)))
                self._up(before, "its undo")
            else:
                self._up(file, what, **self._mishap())
        self._heal()

    def _switch_a_worker(self):
        worker = self._dice.choice([node.name for node in _nodes(self._file) if not node.is_control_plane] or [""])
        is_off = self._world.is_off(worker)
        if worker in self._world.model.nodes and self._dice.random() < (0.4 if is_off else 0.08):
            machines.switch(self._world.home, worker, off=not is_off)
            self.log.append(f"{worker} is switched {'on' if is_off else 'off'}")

    def _next_file(self):
        roll = self._dice.random()
        if _is_powered_off(self._file) and self._dice.random() < 0.5:  # or most of the walk would be refused
            return edited(self._file, {"maintenance.poweredOff": False}), "a start"
        if roll < (0.5 if self._has_failed else 0.1):
            return self._dice.choice(
                [*self._files[-3:], self._states[-1][1] if self._states else self._file]
            ), "an undo"
        if roll > (0.8 if self._has_failed else 0.97):
            return self._file, "the same"
        file, made = self._file, []
        for _ in range(self._dice.choice([1, 1, 2, 4])):
            if self._dice.random() < self._share_of_acts:
                act = self._act()
                changed, what = edited(file, act), str(act)
            else:
                what = self._dice.choice(list(SETTINGS))
                changed = with_edit_of(what, file, self._dice)
            if changed and _is_valid(changed):
                file = changed
                made.append(what)
        return file, ", ".join(made) or "the same"

    def _act(self):
        """Returns one of the edits that drain, restart or delete, as random settings seldom do."""
        dice, number = self._dice, len(self.log)
        node = dice.choice(_nodes(self._file)).name
        _, minor, patch = numbers(self._file["kubernetes"]["version"])
        hosts = {name: {"address": f"192.168.1.{50 + int(name)}"} for name in dice.sample("134", dice.randint(1, 2))}
        disk = {"size": "20GiB", "mount": "/srv/data", "deleteWithNode": dice.random() < 0.3}
        acts = [
            {"pools.general.count": dice.randint(0, 2)},
            {"pools.general.count": dice.randint(0, 2)},
            {"pools.general.hosts": hosts},
            {"pools.control.count": dice.choice([1, 1, 3])},
            {"kubernetes.version": dice.choice([f"1.{minor}.{patch + 1}", f"1.{min(minor + 1, 36)}.{patch}"])},
            {"maintenance.reboot": str(number)},
            {"maintenance.poweredOff": not _is_powered_off(self._file)},
            {"maintenance.rebuild": {node: str(number)}},
            {"maintenance.allowDataLoss": dice.choice([[], [node], [f"{node}-data"]])},
            {"pools.general.dataDisks": dice.choice([[disk], []])},
            {"pools.general.dataDisks": dice.choice([[disk], []])},
            {"pools.general.kubelet": {"maxPods": 50 + number % 50}},
            {"pools.general.packages": [f"tool-{number}"]},
            {"restore": dice.choice([None, None, {"snapshot": f"dev-control-1-20270101-{number:06}"}])},
        ]
        return dice.choice([act for act in acts if re.search(self._paths, *act)])

    def _mishap(self):
        dice, roll = self._dice, self._dice.random()
        if roll < 0.6:
            return {
                "fault": (
                    dice.choice(self._faults),
                    dice.choice([0, 0, 0, 1, 2, 5]),
                    dice.choice(_ENDS),
                )
            }
        if roll < 0.7 and self._states:
            node = dice.choice(_nodes(self._file)).name
            return {
                "target": dice.choice([node, f"{node}$", f"{node}|-planned|-due", "^(?!.*-(upgrade-node|rebuild))"])
            }
        return {}

    def _up(self, file, what, fault=None, target="."):
        self._offer_snapshot(file)
        if _is_powered_off(self._file) and not _is_powered_off(file):  # as the preview asks
            for host in (node.name for node in _nodes(self._file) if node.host):
                machines.switch(self._world.home, host, off=False)
        result = self._stack.up(file, fault=fault, is_targeted=re.compile(target).search)
        outcome = result.refusal or result.error or "ok"
        self.log.append(f"{what} | {fault or target} -> {outcome[:300]} {result.sentences} {result.events}")
        if result.refusal:
            assert result.events == [] and result.changes == [], "a refusal has changed something"
            assert file != self._file or target != ".", "the file of the last run is refused, so there is no way on"
            return result
        self._check_any_run(file, result)
        self._has_failed = not result.succeeded
        if re.search(target, "cluster-planned"):
            self._file = file
            self._files.append(file)
        if result.succeeded and target == ".":
            self._check_success(file, result)
            self._states.append((copy.deepcopy(self._stack.state), file))
        return result

    def _offer_snapshot(self, file):
        name = (file.get("restore") or {}).get("snapshot", "latest")
        for machine in self._world.home.read("recorded")["machines"].values():
            machine["snapshots"] = machine["copies"] = ["dev-control-1-20261231-000000", *{name} - {"latest"}]

    def _check_any_run(self, file, result):
        model, said = self._world.model, "\n".join(result.sentences)
        assert "Duplicate resource URN" not in result.error
        assert model.harm == []
        is_restoring = re.search("^(Restore|Finish): ", said, re.MULTILINE)
        names_all = re.search("^(Rebuild: any machine|Reset: any host) that an earlier run", said, re.MULTILINE)
        for event, name in result.events:
            if event == "deleted" and names_all:
                continue
            if event in _NAMES_IT and not (is_restoring and event != "deleted"):
                is_named = re.search(rf"^({_NAMES_IT[event]}): .*\b{name}[,.]", said, re.MULTILINE)
                assert is_named, f"{name} was {event}, and the preview did not say so"
            elif event == "deleted volume":
                assert re.search("Beware: The disk .* deleted", said), (
                    f"{name} was deleted, and the preview did not say so"
                )
            elif event == "restored":
                assert "All that was written since is lost" in said
        self._check_disks(file, result)
        versions = {
            name: numbers(node["status"]["nodeInfo"]["kubeletVersion"][1:]) for name, node in model.nodes.items()
        }
        newest_api = max((versions[name] for name in model.members if name in versions), default=None)
        assert not newest_api or max(versions.values()) <= newest_api, "a worker is newer than every API server"

    def _check_disks(self, file, result):
        given_up = parse(file, default_name="dev").maintenance.allow_data_loss
        for node in _nodes(file):
            self._is_kept |= {f"{node.name}-{disk.id}": not disk.delete_with_node for disk in node.pool.data_disks}
        for name in self._is_kept:
            if name in given_up or name.rpartition("-")[0] in given_up:
                self._is_kept[name] = False
        lost = [name for event, name in result.events if event == "deleted disk" and self._is_kept[name]]
        assert lost == [], "a disk that the file kept was deleted without consent"

    def _check_success(self, file, result):
        if self._world.held:  # the run has warned that it takes one more to delete them
            self._check_any_run(file, self._stack.up(file))
        world, model = self._world, self._world.model
        live = [node.name for node in _nodes(file) if not world.is_off(node.name)]
        assert not (live and _is_powered_off(file)), "a node runs in a cluster that is powered off"
        off = tuple(f"{node.name}-" for node in _nodes(file) if node.name not in live)
        saved = {urn.rpartition("::")[2]: one.outputs for urn, one in self._stack.state.items()}
        for step, inputs in world.began.items():
            if not step.startswith(off) and not _FOR_GOOD.search(step):
                wanted = saved.get(step, {}).get("input", saved.get(step, {}).get("stdin", "gone"))
                assert inputs == wanted_in(wanted), f"{step} last began with {inputs}, and the file has {wanted}"
        protected = {urn.rpartition("::")[2] for urn, one in self._stack.state.items() if one.is_protected}
        exposed = [f"{node}-{disk}" for node in world.disks.keys() - protected for disk in world.disks[node]]
        assert not any(map(self._is_kept.get, exposed)), "a disk that the file kept could be deleted without consent"
        assert {*live} <= model.nodes.keys() <= {node.name for node in _nodes(file)}
        assert [name for name in live if model.nodes[name]["spec"].get("unschedulable")] == [], "a node is cordoned"
        if any("All that was written since is lost" in sentence for sentence in result.sentences):
            assert any(event == "restored" for event, _ in result.events), "it warned of a restore, and did none"
        again = self._stack.up(file)
        assert (again.changes, again.refusal, again.error) == ([], "", ""), f"a second run changes something: {again}"

    def _try_an_older_state(self):
        """Someone else has a copy of an earlier state and file, and adds a pool."""
        other, before = self._stack.copy(), {*self._world.model.nodes, *self._world.model.members}
        state, file = self._dice.choice(self._states)
        other.state = copy.deepcopy(state)
        site = next((site for site in _NEW_POOL if site in file), "hosts")
        result = other.up(edited(file, {"pools.other": _NEW_POOL[site]}))
        self.log.append(f"an older state -> {(result.refusal or result.error or 'ok')[:200]} {result.events}")
        after = {*other.world.model.nodes, *other.world.model.members}
        assert before <= after, "an older state has removed a node"
        if before - {node.name for node in _nodes(file)} and self._world.model.has_quorum():  # or nothing can tell
            assert result.refusal, "an older state was not stopped"

    def _heal(self):
        """With every machine on and no fault, the file of the last run comes through."""
        for name in list(self._world.home.read("recorded")["machines"]):
            if self._world.is_off(name):
                machines.switch(self._world.home, name, off=False)
        assert self._up(self._file, "the same, at last").succeeded, "there is no way on"
