"""What a site is asked to build, and what it hands over."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from pulumi import Input, Output, Resource, ResourceOptions

from ..config import Node, StackConfig
from ..config.site_kind import SiteKind
from ..history.edit import Edit
from ..history.record import Record, label_of
from ..history.saved import Saved
from ..live.membership.picture import TOPOLOGY
from .declare import Steps
from .keyring import KeyRing
from .login import Login
from .step import IfDown
from .summary import Summary

# For `replace_on_changes`: a step failed after the resource had got its id. Pulumi would keep it as it is.
HALF_MADE = "#initerror"
LINK_PORT = 51820


class Hardware(NamedTuple):
    """The way to start and resize a machine. Its functions wait for the cloud's API, and may raise `Failure`."""

    changes: str  # what this run is to change, as in "cpx22 to cpx32". Empty if nothing
    is_off: Callable[[], bool]
    start: Callable[[], None]
    change_and_start: Callable[[], None]  # for a machine that is off. It starts even if the change fails


class Named(NamedTuple):
    """The target of a step that has no `Machine` to give."""

    name: str
    id: Input[str] = ""


class Disks(NamedTuple):
    """A machine's data disks."""

    devices: Mapping[str, Input[str]] = {}  # their paths on it, by name
    after: Sequence[Resource] = ()
    attach: Callable[[], None] = lambda: None  # or grow. For those that are no resources


class Place(NamedTuple):
    """What fails together, as in Kubernetes' topology labels."""

    region: Input[str]
    zone: Input[str]


@dataclass(frozen=True)
class Machine:
    node: Node
    id: Output[str]  # changes when the machine is recreated
    address: Output[str]  # where the other nodes reach it
    login: Login
    resource: Resource  # the machine goes when this is deleted
    ready: Resource  # the last step before it can be logged in to
    provider_id: Input[str] = ""
    place: Place | None = None
    hardware: Hardware | None = None
    disks: Disks = field(default_factory=Disks)
    site: str = ""  # for its label, in a cluster that has several

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def topology(self) -> dict[str, Input[str]]:
        """Its region and zone, unless its pool's labels give them."""
        place = self.place._asdict() if self.place else {}
        return {key: value for key, value in place.items() if TOPOLOGY + key not in self.node.pool.labels}

    @property
    def label(self) -> Output[str]:
        """Tells its Node from that of an earlier machine with the same name."""
        return self.id.apply(label_of)


@dataclass(frozen=True)
class Endpoint:
    """The API, as nodes reach it (`host`) and as admins do (`public_host`)."""

    host: str
    port: int
    public_host: Input[str]
    ready: Sequence[Resource] = ()
    is_virtual: bool = False  # the control planes hold the address themselves
    other_hosts: Sequence[Input[str]] = ()  # more addresses that lead to it

    @property
    def url(self) -> str:
        return f"https://{self.host}:{self.port}"

    @property
    def public_url(self) -> Output[str]:
        return Output.concat("https://", self.public_host, f":{self.port}")


@dataclass(frozen=True)
class IngressFront:
    """A balancer before the ingress controller, and how it passes on the client's address."""

    address: str
    speaks: Literal["http", "proxy-protocol"]
    public_address: Input[str] | None = None  # for Ingresses' status; by default `address`
    ready: Sequence[Resource] = ()
    digest: str = ""  # changes with its settings
    domains: Sequence[str] = ()  # for which it ends TLS


@dataclass(frozen=True)
class CloudSecret:
    """The Secret in kube-system that the site's own add-ons read."""

    name: str
    data: Mapping[str, Input[str]]


class Hub(NamedTuple):
    """A machine where the links between sites meet."""

    login: Login
    id: Input[str]
    ready: Sequence[Resource]
    if_down: IfDown

    @property
    def name(self) -> str:
        return self.login.alias


@dataclass(frozen=True)
class Site:
    machines: Sequence[Machine]
    endpoint: Endpoint
    front: IngressFront | None = None
    reboot: Callable[[str, Sequence[Resource]], Resource] | None = None  # of its machines that are no nodes
    cloud_secret: CloudSecret | None = None
    outputs: Mapping[str, Input[str] | Sequence[Input[str]]] = field(default_factory=dict)
    network: str | None = None  # the control planes', where it is known
    is_private: bool = False  # only machines in `network` can reach the nodes
    kubelet_flags: Mapping[str, str] = field(default_factory=dict)
    others: Sequence[Login] = ()  # its machines that are no nodes
    hardware_of_others: Mapping[str, Hardware] = field(default_factory=dict)
    hubs: Sequence[Hub] = ()
    linked: Collection[str] = ()  # the nodes that have a tunnel to the hubs
    links: Mapping[str, Any] | None = None  # what a joined stack needs for its own tunnels
    peers: Mapping[str, Any] | None = None  # what a joined stack needs to be admitted by public hosts


_Part = TypeVar("_Part")


class Parts:
    """Holds what a feature has built in this run, by its type, for that feature's later lines."""

    def __init__(self) -> None:
        self._parts: dict[type, Any] = {}

    def add(self, part: _Part) -> _Part:
        self._parts[type(part)] = part
        return part

    def find(self, kind: type[_Part]) -> _Part | None:
        return self._parts.get(kind)

    def __getitem__(self, kind: type[_Part]) -> _Part:
        part: _Part = self._parts[kind]
        return part


class Undeleted(NamedTuple):
    """A part that names the machines which have left the file, if their site can put off deleting one."""

    held: Sequence[str] = ()  # they stay through this run. One may start again meanwhile, and register its Node
    due: Sequence[str] = ()  # this run deletes them


class Rebuild(NamedTuple):
    """What `maintenance.rebuild`, or a fresh start, asks of the resource that is a machine."""

    suffix: str = ""  # of its replacement trigger
    after: Sequence[Input[Resource]] = ()


@dataclass(frozen=True, eq=False)
class Request:
    """All that is known of a run before its machines are declared."""

    name: str  # the cluster's name in Pulumi
    edit: Edit
    nodes: Sequence[Node]  # a site is given only its own
    saved: Saved
    keys: KeyRing
    steps: Steps
    parent: Resource
    parts: Parts = field(default_factory=Parts)

    @property
    def config(self) -> StackConfig:
        return self.edit.config

    @property
    def last(self) -> Record:
        return self.edit.last

    @property
    def opts(self) -> ResourceOptions:
        return ResourceOptions(parent=self.parent)

    def say(self, sentence: str) -> None:
        """Adds to the summary what the plan can't know. It starts with a lead, as in history/describe.py."""
        self.parts[Summary].say(sentence)

    @property
    def fresh_start(self) -> str:
        """Ends every machine's trigger, and changes when they must all be recreated before there is a cluster."""
        return f"/start-{count}" if (count := self.edit.planned.fresh_starts) else ""

    def rebuild(self, machine: str) -> Rebuild:
        if not (value := self.edit.rebuilds.values.get(machine)):
            return Rebuild(self.fresh_start)
        step, suffix = self.steps.resource(f"{machine}-rebuild"), f"{self.fresh_start} {value}"
        if machine not in self.edit.rebuilds.due:
            return Rebuild(suffix, [step])
        harm = f"This run has not taken {machine} out of the cluster, so it can't be rebuilt."
        return Rebuild(suffix, [self.steps.sequencer.unless_left_out(step, harm)])


class CloudKind(SiteKind):
    """It brings its own network, and the API's endpoint."""

    on_lan = False

    def build(self, request: Request) -> Site:
        raise NotImplementedError


class LanKind(SiteKind):
    """Its machines share the user's network with those of other such sites, behind virtual addresses."""

    on_lan = True

    def machines(self, request: Request) -> Sequence[Machine]:
        raise NotImplementedError
