"""What a run writes down for the next. Later releases must read it, so fields are only ever added, with a default."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from ..config import Node, StackConfig, sites
from ..live.access import Access
from ..live.keys import Key, Progress

Value = str | list[str] | None  # of a setting, as a preview shows it. None stands for a secret


class _Written(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", alias_generator=to_camel, populate_by_name=True)

    def written(self) -> dict[str, Any]:
        """Leaves out each field that is at its default, so that a new field changes no record that doesn't use it."""
        return self.model_dump(by_alias=True, exclude_defaults=True)


class DiskRecord(_Written):
    size: int  # GiB
    mount: str
    kept: bool  # the file doesn't give it up with its node


class NodeRecord(_Written):
    role: str
    address: str
    vm_id: str
    prepared: str  # the version that its image came with
    existing: bool
    settings: str  # a digest
    site: str | None = None  # None at the founding site
    disks: dict[str, DiskRecord] = {}
    keeps_disks: bool | None = None
    talos: dict[str, str] = {}  # what it is installed with, by the keys of that block


class Stage(_Written):
    """The cluster that a run makes. It is saved as `started` once the run may touch the cluster, then as `settled`."""

    version: str
    nodes: dict[str, NodeRecord]
    protect: bool
    reboot: str
    rotation: int
    restores: int
    snapshot: str
    ingress: str | None = None  # this and the next are None in an older record: see migrate.py
    network_policy: bool | None = None
    adopts: bool = False
    links: str = ""  # when it changes, a node that gets no step is cut off
    pod_security: dict[str, str] = {}
    schedules_on_control_planes: bool = False
    given_up: list[str] = []  # the nodes whose data disks may be deleted with their machines
    behind: dict[str, str] = {}  # the version of each worker that was down, and was skipped


class Attempt(_Written):
    """What the runs since the last finished one may have done. It counts until a run finishes with its number."""

    number: int = 0
    settings: dict[str, list[str]] = {}  # by path, a digest of each value that was tried. The default's is empty
    reconfigured: list[str] = []
    with_disks: dict[str, NodeRecord] = {}  # the nodes whose disks were to change, or to go
    rebuilds: dict[str, str] = {}  # by node, the value that the newest of these runs was to take it out for


class Due(_Written):
    """The steps that a run has to run. See due.py."""

    steps: dict[str, str] = {}
    runs: list[str] = []  # the names of the last runs that had work to do, oldest first


class KeyRecord(_Written):
    """The requests to replace one key. See rotations.py."""

    seen: list[str] = []
    began: list[str] = []  # the day of each rotation
    hosts_key: str = ""  # of the SSH keys, once they have been rotated: the public half of `ssh.privateKey`

    @property
    def generation(self) -> int:
        return len(self.began)


class Planned(_Written):
    """What every run saves before it does anything. A count in it is among a step's inputs, and only ever rises."""

    departures: dict[str, int]  # how often each node has left the file. It must then join again
    restores: int
    snapshot: str  # as the file has it
    settings: dict[str, str]  # a digest of each node's
    latest: str = ""  # the snapshot that `latest` stood for
    volumes: str = ""  # the request to restore volumes
    volume_restores: int = 0
    users: dict[str, int] | None = None  # the number of each person's certificate
    users_issued: int = 0
    users_terms: dict[str, str] = {}  # the `rotation` and `expires` that a certificate is for, if it has either
    sites: dict[str, str] = {}  # the settings that can't change while their site is there
    allow_data_loss: dict[str, list[str]] = {}  # what each name was bound to
    used: list[str] = []  # the features that the file has ever had. Their steps stay, to take them away
    other_machines: list[str] = []  # those that are no nodes, and that the file has ever had
    attempt: Attempt = Attempt()
    rebuilds: dict[str, list[str]] = {}  # each machine's values before its last
    fresh_starts: int = 0  # how often the machines were recreated for an edit, before there was a cluster
    before_fresh_start: dict[str, str] = {}  # the identity that each machine had before the last of those
    stops: int = 0  # how often the cluster was to be powered off
    starts: int = 0  # the last of those that it was to be started from
    keys: dict[str, KeyRecord] = {}
    password: str = ""  # a digest of the last `backup.password`, once that has changed or gone. It is saved as a secret

    @property
    def is_powered_off(self) -> bool:
        """Tells whether it is meant to be. The stop may not have got far."""
        return self.stops > self.starts


NEVER_PLANNED = Planned(departures={}, restores=0, snapshot="", settings={})


@dataclass(frozen=True)
class Record:
    """All that earlier runs left of one cluster. The default is that of a stack that has never run."""

    fixed: Mapping[str, str] = field(default_factory=dict)  # `founding_settings`, as the cluster got them
    planned: Planned = NEVER_PLANNED
    started: Stage | None = None
    settled: Stage | None = None
    settings: Mapping[str, str] = field(default_factory=dict)  # a digest of each, as of the last finished run
    values: Mapping[str, Value] = field(default_factory=dict)  # as of the same run. Releases 1 and 2 saved none
    finished_attempt: int = 0
    due: Due = field(default_factory=Due)
    unfinished_steps: frozenset[str] = frozenset()  # they may have begun with other inputs than those that are saved
    marked_run: str = ""  # the run that this state has last left its name in the cluster for
    is_recovered: bool = False  # from a copy, and no run has finished since
    may_be_older: bool = False  # than the cluster. No step's saved inputs can then be trusted
    is_age_unknown: bool = False  # the cluster could not be asked that
    resources: frozenset[str] = frozenset()  # the names of all that the state has
    machines: Mapping[str, str] = field(default_factory=dict)  # the identity of each that the state has
    protected: frozenset[str] = frozenset()  # the resources that their cloud would not delete
    access: Access | None = None
    joined: Mapping[str, str] = field(default_factory=dict)  # by node, the id of the machine that last began to join
    rebuilds_begun: Mapping[str, str] = field(default_factory=dict)  # by machine, the value that it was taken out for
    rebuilds_done: Mapping[str, str] = field(default_factory=dict)
    holders: Sequence[str] = ()  # the workers that hold copies of snapshots
    inherited_for: str | None = None  # a digest of the control planes, as they last took over others' snapshots
    fetched_restore: int | None = None  # the last restore that got as far as fetching its snapshot
    finished_restore: int | None = None
    restored_volumes: int = 0  # the last of `Planned.volume_restores` that got through
    rebooted: Mapping[str, str] = field(default_factory=dict)  # by machine, the value that it last rebooted for
    stopped_for: int = 0  # the last of `Planned.stops` that got through
    started_for: int = 0  # the same for `Planned.starts`
    dns_restarted_for: str | None = None  # a digest of the nameservers that CoreDNS last started with
    adopted_at: str | None = None  # the version at which every node was known for a member
    rotated: Mapping[str, int] = field(default_factory=dict)  # by key, the `Progress` that has reached every machine
    hosts_keys: Sequence[str] = field(default=(), repr=False)  # each `ssh.privateKey` that a host's steps have saved
    is_adopted: bool = False
    has_run_init: bool = False
    started_with_older_defaults: bool = False
    settled_with_older_defaults: bool = False

    @property
    def is_first_run(self) -> bool:
        return self.planned is NEVER_PLANNED

    @property
    def has_cluster(self) -> bool:
        """Nothing is built on an `init` that failed, so that is no cluster. One to adopt is there from the start."""
        return bool(self.has_run_init or self.started or self.settled or self.joined or self.fixed.get("adopt"))

    @property
    def settled_nodes(self) -> Mapping[str, NodeRecord]:
        return self.settled.nodes if self.settled else {}

    @cached_property
    def nodes(self) -> dict[str, NodeRecord]:
        """The nodes that may have joined."""
        return {**self.settled_nodes, **(self.started.nodes if self.started else {})}

    def progress(self, key: Key) -> Progress:
        return Progress(self.rotated.get(key, 0))

    def has_host(self, node: str) -> bool:
        """Tells whether the state holds an existing host of that name, which is reset when it leaves."""
        return f"{node}-release" in self.resources

    def has_joined(self, node: str) -> bool:
        return node in self.settled_nodes or node in self.joined

    def has_machine(self, name: str) -> bool:
        return name in self.resources or self.has_host(name)

    @cached_property
    def unfinished(self) -> Attempt:
        """What may have been done since the last finished run. Pulumi deletes last, so that may be all that is left."""
        attempt = self.planned.attempt
        if attempt.number > self.finished_attempt:
            return attempt
        tried = {name for node, record in attempt.with_disks.items() for name in _machine_and_disks(node, record)}
        kept = {name for node, record in self.settled_nodes.items() for name in _machine_and_disks(node, record)}
        has_deletes_left = not self.resources.isdisjoint(tried - kept)
        return Attempt(with_disks=attempt.with_disks) if has_deletes_left else Attempt()

    @cached_property
    def made_with_disks(self) -> dict[str, NodeRecord]:
        """The nodes whose machine or disks an unfinished run has made or changed, whether or not they have joined."""
        tried = self.unfinished.with_disks.items()
        return {name: node for name, node in tried if not self.resources.isdisjoint(_machine_and_disks(name, node))}

    @cached_property
    def nodes_with_disks(self) -> dict[str, NodeRecord]:
        """The nodes that have joined, each with every data disk that any run may have given it."""
        settled = self.settled_nodes
        started = {name: node for name, node in self.nodes.items() if node.disks}  # all that an older release noted
        tried = started | self.unfinished.with_disks
        nodes = {name: node for name, node in settled.items() if node.disks}
        for name, node in tried.items():
            if self.has_joined(name) or name not in self.planned.settings:
                nodes[name] = with_disks_of(node, settled.get(name))
        return nodes


def disk_name(node: str, disk: str) -> str:
    return f"{node}-{disk}"


def _machine_and_disks(node: str, record: NodeRecord) -> list[str]:
    return [node, *(disk_name(node, disk) for disk in record.disks)]


def with_disks_of(node: NodeRecord, earlier: NodeRecord | None) -> NodeRecord:
    """Returns the node with the disks of both records. Where they differ, either may be what Pulumi has saved.

    So a disk is protected if either protects it, and outlives its machine only if both say so.
    """
    if not earlier or not earlier.disks:
        return node
    disks = earlier.disks | node.disks
    for name in earlier.disks.keys() & node.disks.keys():
        is_protected = any(one.keeps_disks and one.disks[name].kept for one in (node, earlier))
        is_kept = is_protected or (node.disks[name].kept and earlier.disks[name].kept)
        disks[name] = disks[name].model_copy(update={"kept": is_kept})
    return node.model_copy(update={"disks": disks, "keeps_disks": bool(node.keeps_disks or earlier.keeps_disks)})


def label_of(machine_id: str) -> str:
    """Returns the value of the label `keelyard/machine` on that machine's Node."""
    return hashlib.sha256(machine_id.encode()).hexdigest()[:16]


def fixed_settings(config: StackConfig) -> dict[str, str]:
    """Returns the settings that can't change once there is a cluster, by path."""
    endpoint = config.api_endpoint
    settings: dict[str, object] = {
        "name": config.name,
        "join.stack": config.join and config.join.stack.rpartition("/")[2],
        "join.site": config.join and config.join.site,
        "kubernetes.podCidr": config.kubernetes.pod_cidr,
        "kubernetes.serviceCidr": config.kubernetes.service_cidr,
        "kubernetes.runtime": config.kubernetes.runtime,
        "kubernetes.cni": config.kubernetes.cni,
        "kubernetes.dnsDomain": config.kubernetes.dns_domain,
        "adopt": "true" if config.adopt else "",
        "apiEndpoint.virtualIp": endpoint.virtual_ip,
        "apiEndpoint.host": endpoint.host,
        "apiEndpoint.port": endpoint.port,
    }
    for kind in sites.kinds():
        is_founding = kind.name == config.founding_site
        settings |= {path: value if is_founding else "" for path, value in kind.fixed_settings(config).items()}
    return {path: str(value or "") for path, value in settings.items()}


def founding_settings(config: StackConfig) -> dict[str, str]:
    """Adds to the fixed ones those that a machine takes only as it is made."""
    settings = fixed_settings(config)
    for kind in sites.kinds():
        settings |= {path: str(value or "") for path, value in kind.first_boot_settings(config).items()}
    return settings


def settings_of_other_sites(config: StackConfig) -> dict[str, str]:
    """Returns those that can't change for as long as their site is there."""
    others = (kind for kind in sites.kinds() if kind.is_used(config) and kind.name != config.founding_site)
    return {path: str(value) for kind in others for path, value in kind.fixed_settings(config).items()}


def _settings_digest(config: StackConfig, node: Node) -> str:
    fields = {"kubelet", "registry_mirrors", "registries", "allow_cgroup_v1"}
    if node.is_control_plane:
        fields |= {"api_server", "controller_manager", "scheduler", "etcd"}
    shared = config.kubernetes.model_dump_json(include=fields, exclude_defaults=True)
    own = node.pool.model_dump_json(include={"kubelet", "kernel_modules", "sysctls"}, exclude_defaults=True)
    return hashlib.sha256((shared + own).encode()).hexdigest()[:12]


def disks_go_with_machine(config: StackConfig, node: Node) -> bool:
    return any(kind.disks_go_with_machine for kind in sites.kinds() if kind.has(config, node.pool))


def keeps_disks(config: StackConfig, node: Node) -> bool:
    """Tells whether deleting its machine would delete a disk that the file doesn't give up."""
    return disks_go_with_machine(config, node) and not all(disk.delete_with_node for disk in node.pool.data_disks)


def node_record(config: StackConfig, node: Node) -> NodeRecord:
    disks = {
        disk.id: DiskRecord(size=disk.gibibytes, mount=disk.mount or "", kept=not disk.delete_with_node)
        for disk in node.pool.data_disks
    }
    talos, installed = node.pool.talos, {"version", "install_disk", "installer_image"}
    return NodeRecord(
        role=node.pool.role,
        address=node.address or "",
        vm_id=str(node.vm_id or ""),
        prepared=str(config.kubernetes.version) if node.pool.prepared else "",
        existing=bool(node.host),
        settings=_settings_digest(config, node),
        site=None if node.site == config.founding_site else node.site,
        disks=disks,
        keeps_disks=keeps_disks(config, node) if disks else None,
        talos=talos.model_dump(by_alias=True, include=installed, exclude_none=True) if talos else {},
    )
