"""Describes the live cluster as it was seen, and what the stack file wants of it."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

TOPOLOGY = "topology.kubernetes.io/"
KEYS = "keelyard/keys"  # the annotation of a joined stack's Nodes, as in ca:2,ssh:3


@dataclass(frozen=True)
class Unknown:
    """It could not be seen, which never means that it is not there."""

    reason: str = "Nobody has looked."


NOT_ASKED = Unknown()


@dataclass(frozen=True)
class LiveNode:
    name: str
    stack: str = ""
    machine: str = ""
    is_control_plane: bool = False
    is_autoscaled: bool = False  # no state knows it
    is_ready: bool = True
    version: str = ""  # the kubelet's, as in 1.37.0. Empty until it has reported
    runtime: str = ""
    is_cordoned: bool = False
    is_cordoned_by_keelyard: bool = False
    is_rebooting: bool = False  # the reboot window has cordoned it
    why_not_rebooted: str = ""  # in its last turn in the window
    ingress: str = ""  # its label: true, false or paused
    has_been_ready: bool = True
    taints: frozenset[str] = frozenset()  # as key:effect
    applied_taints: tuple[str, ...] = ()  # those that the last run set
    topology: tuple[tuple[str, str, str], ...] = ()  # each such label, its value, and the value that a run last set
    message: str = ""  # of its Ready condition
    since: str = ""  # when that last changed, as in 2027-01-31T06:00:00Z
    pressures: tuple[str, ...] = ()  # as in DiskPressure
    created: str = ""
    keys: str = ""  # how far it has followed its parent stack's rotations: see live/keys.py

    def progress(self, key: str) -> int:
        counts = dict(part.partition(":")[::2] for part in self.keys.split(","))
        return int(counts[key]) if counts.get(key, "").isdecimal() else 0


@dataclass(frozen=True)
class Member:
    """A member of etcd."""

    id: str
    name: str  # empty until it has started
    address: str
    is_learner: bool = False
    is_healthy: bool = True
    is_leader: bool = False
    version: str | Unknown = NOT_ASKED
    size: int = 0  # of its database, in bytes
    alarms: tuple[str, ...] = ()  # those that it has raised, as in NOSPACE


@dataclass(frozen=True)
class Workload:
    name: str
    image: str
    is_daemon_set: bool
    is_observed: bool  # its controller has seen its latest form
    wanted: int
    updated: int
    ready: int
    namespace: str = "kube-system"
    unready: tuple[tuple[str, str], ...] = ()  # a DaemonSet's pods that are not ready: on which node, and since when


@dataclass(frozen=True)
class Volume:
    """A PersistentVolume."""

    claim: str  # as NAMESPACE/NAME. A volume that is Released still names the claim that it had
    nodes: frozenset[str]  # what its node affinity names. Only a local volume names a node
    name: str = ""
    uid: str = ""
    phase: str = "Bound"
    size: str = ""  # as in 10Gi
    storage_class: str = ""
    provisioner: str = ""  # empty if it was made by hand
    is_retained: bool = True  # when its claim is deleted

    @property
    def title(self) -> str:
        """Returns the name that its owner knows it by."""
        return self.claim if self.phase == "Bound" else self.name


@dataclass(frozen=True)
class Picture:
    nodes: Mapping[str, LiveNode] | Unknown = NOT_ASKED
    members: Sequence[Member] | Unknown = NOT_ASKED
    volumes: Sequence[Volume] | Unknown = NOT_ASKED
    addons: Sequence[Workload] | Unknown = NOT_ASKED
    kube_proxy: Sequence[Workload] | Unknown = NOT_ASKED
    dns: Sequence[Workload] | Unknown = NOT_ASKED
    clock_lead: float = 0  # by how many seconds the cluster's clock is ahead of this computer's

    def by_its_clock(self, moment: str) -> str:
        """Turns this computer's time, as in 2027-01-31T06:00:00Z, into one to compare with the picture's."""
        return moment and f"{dt.datetime.fromisoformat(moment) + dt.timedelta(seconds=round(self.clock_lead)):%FT%TZ}"


@dataclass(frozen=True)
class WantedNode:
    machine: str
    address: str
    is_control_plane: bool = False
    taints: tuple[str, ...] = ()
    topology: tuple[tuple[str, str], ...] = ()  # as in ("zone", "fsn1-dc14")


@dataclass(frozen=True)
class JoinedMachine:
    """The machine that a node last joined with."""

    label: str
    disks: tuple[str, ...] = ()  # the data disks that the file keeps, and that go with it all the same


@dataclass(frozen=True)
class Wanted:
    stack: str
    version: str
    nodes: Mapping[str, WantedNode]
    etcd_floor: str = ""  # the version that every member needs before `version`
    force_drain: bool | tuple[str, ...] = False  # or the nodes that it is for
    drain_seconds: int = 600
    departed: frozenset[str] = frozenset()  # the nodes that have left the file. No others are ever removed
    settled: frozenset[str] = frozenset()  # the nodes that the last finished run had
    began: str = ""  # when this run did, by this computer's clock, as in 2027-01-31T06:00:00Z
    may_lose: frozenset[str] = frozenset()  # what `maintenance.allowDataLoss` is bound to, each as a `data_id`
    joined: Mapping[str, JoinedMachine] = field(default_factory=dict)  # by node

    def is_forced(self, node: str) -> bool:
        return self.force_drain if isinstance(self.force_drain, bool) else node in self.force_drain


def data_id(thing: str, machine: str) -> str:
    """Identifies the data of a node, a disk or a volume's uid. On a new machine, the same name holds other data."""
    return f"{thing}/{machine}"


def is_full(members: Sequence[Member]) -> bool:
    return any("NOSPACE" in member.alarms for member in members)


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.partition("-")[0].partition("+")[0].split(".")))
