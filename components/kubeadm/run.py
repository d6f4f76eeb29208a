"""What every step knows of its run, and the component that holds the cluster's keys."""

import datetime as dt
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from pulumi import ComponentResource, Output, Resource

from ..config import Node
from ..config.kubernetes import CRI_SOCKETS, Kubernetes
from ..digest import digest
from ..engine.login import Login
from ..engine.private import value_of, without_dependencies
from ..engine.site import Endpoint, Machine, Request, Site
from ..engine.step import Call, Step
from ..history import consent, migrate
from ..live.access import also_trusting
from ..live.keys import Key, Progress
from ..live.membership.api import ApiOverSsh, Json
from ..live.membership.apply import Applier
from ..live.membership.drain import EditedApps
from ..live.membership.picture import Wanted, WantedNode
from ..ssh.client import Say, SshHost
from ..ssh.script import files_in
from ..ssh.shell import Shell
from . import etcd, settings
from .identity import Identity, keep_identity
from .people import People

scripts = files_in("kubeadm/scripts")
ClusterWork = Callable[[Applier], Awaitable[object]]
_HOLDERS = 2
_P = ParamSpec("_P")
_T = TypeVar("_T")


@dataclass(frozen=True)
class Shared:
    """What all the stacks of a cluster have in common. A joined stack takes it from its parent."""

    name: str
    identity: Output[Identity]
    kubernetes: Kubernetes
    control_logins: Sequence[Login]
    reboot_window: str | None
    progress: Mapping[Key, Progress]  # of the keys that have been replaced, as this run leaves them


class AddonsSummary(NamedTuple):
    digest: str  # changes when they do
    first_images: Callable[[Node], Sequence[str]]  # what a new node pulls before it joins


@dataclass(frozen=True, eq=False, kw_only=True)
class Run(Request):
    """One run for one cluster, from the moment that its machines are declared.

    :param component: The parent of a step that names no other.
    :param lifetime: The cluster ends when this is deleted. A joined stack has none.
    :param admin: The admin's user and certificate. A joined stack has none.
    :param people: The same for each of `users`.
    """

    site: Site
    shared: Shared
    addons: AddonsSummary
    component: Resource
    lifetime: Resource | None
    admin: Output[dict[str, str]] | None
    people: Mapping[str, Output[dict[str, str]]]
    began: str = field(default_factory=lambda: f"{dt.datetime.now(dt.UTC):%FT%TZ}")
    computed: dict[object, Any] = field(default_factory=dict)  # see `once_in_a_run`
    _control_hosts: list[SshHost] = field(default_factory=list)

    @property
    def identity(self) -> Output[Identity]:
        return self.shared.identity

    @property
    def kubernetes(self) -> Kubernetes:
        return self.shared.kubernetes

    @property
    def endpoint(self) -> Endpoint:
        return self.site.endpoint

    @property
    def machines(self) -> Sequence[Machine]:
        return self.site.machines

    @cached_property
    def control_planes(self) -> list[Machine]:
        return [machine for machine in self.machines if machine.node.is_control_plane]

    @cached_property
    def workers(self) -> list[Machine]:
        return [machine for machine in self.machines if not machine.node.is_control_plane]

    @cached_property
    def holders(self) -> list[Machine]:
        """The workers that hold copies of snapshots. One stays a holder until it leaves: it may have the only ones."""
        if not self.control_planes:
            return []
        workers = {worker.name: worker for worker in self.workers}
        staying = {name: workers[name] for name in self.last.holders if name in workers}
        return list((staying | workers).values())[:_HOLDERS]

    @cached_property
    def leaving(self) -> dict[str, Login]:
        """The nodes that have left the file, and that Pulumi has yet to delete.

        Their logins come from their steps, as the saved `Access` forgets them as a run begins.
        """
        connections = {node: migrate.connection_of(self.saved, node) for node in sorted(self.edit.departed)}
        return {node: self._with_spares(_login(node, one)) for node, one in connections.items() if one}

    def _with_spares(self, saved: Login) -> Login:
        """A node that leaves takes no part in a rotation. It may have any key of the last one, and its gateway too."""
        if self.last.has_host(saved.alias):
            own = of_jump = self.keys.spares_of_hosts()
        else:  # only a gateway's nodes have a jump host, and a host key from the stack
            own = self.keys.spares(saved.alias if saved.jump else "")
            of_jump = self.site.others[0].spares if self.site.others else None
        jump = saved.jump and replace(saved.jump, spares=of_jump and replace(of_jump, count_now=True))
        return replace(saved, jump=jump, spares=own and replace(own, count_now=True))

    @cached_property
    def leaving_control_planes(self) -> list[Login]:
        def is_control_plane(node: str) -> bool:
            if node in self.last.nodes:
                return self.last.nodes[node].role == "control-plane"
            return self.saved.mark(f"{node}-copy-snapshots") is not None  # it came in a run that failed

        return [login for node, login in self.leaving.items() if is_control_plane(node)]

    @cached_property
    def cluster_settings(self) -> Output[settings.Document]:
        inside = f"{self.endpoint.host}:{self.endpoint.port}"
        has_new_ca = bool(self.shared.progress.get(Key.CA))
        return Output.all(self.endpoint.host, self.endpoint.public_host, *self.endpoint.other_hosts).apply(
            lambda names: settings.cluster(self.shared.name, self.kubernetes, inside, names, has_new_ca=has_new_ca)
        )

    @cached_property
    def cluster_id(self) -> Output[str]:
        return Output.unsecret(self.identity.apply(lambda identity: identity.cluster_id))

    @cached_property
    def operator(self) -> Output[str]:
        return self.identity.apply(lambda identity: identity.operator_kubeconfig(self.shared.name, self.endpoint.url))

    @cached_property
    def earlier_authority(self) -> Output[str]:
        """The CA before the newest. The API may have its certificate from that until a rotation is through."""
        earlier = max(0, self.shared.progress.get(Key.CA, Progress()).newest - 1)
        return self.identity.apply(lambda identity: str(identity.generation(Key.CA, earlier)["ca"]["certificate"]))

    @cached_property
    def hides_settings(self) -> bool:
        """Whether what a worker is told may hold a secret. A joined stack can't tell of its parent's settings."""
        has_logins = any(registry.password for registry in self.kubernetes.registries.values())
        return has_logins or bool(self.config.join) or not self.config.origin.node_settings_are_public

    def basics(self, machine: Machine) -> dict[str, Any]:
        """Returns the data that nearly every script on a node reads."""
        return {
            "NODE": machine.name,
            "CONTROL_PLANE": machine.node.is_control_plane,
            "PREPARED": machine.node.pool.prepared,
            "CRI_SOCKET": CRI_SOCKETS[self.kubernetes.runtime],
        }

    def membership(self, machine: Machine) -> dict[str, Any]:
        """Adds to `basics` which cluster the node is in. Only a control plane is ever sent the stack's credential."""
        return {
            **self.basics(machine),
            "ADDRESS": machine.address,
            "CLUSTER_ID": self.cluster_id,
            "ENDPOINT": self.endpoint.url,
            "OWNS_CLUSTER": not self.config.join,
            "OPERATOR": self.operator if machine.node.is_control_plane else "",
        }

    def inputs_with_nodes(self, *more: object) -> Output[str]:
        """Returns inputs that change with the nodes, their machines, the version, a restore, or one of `more`."""
        return Output.all(self._members_digest, *more).apply(digest)

    def inputs_with_restores(self, value: object) -> str:
        """Returns inputs that change with the value, or with a restore, which may undo what a step has applied."""
        return digest([value, self.edit.restores])

    def cluster_step(self, name: str, work: ClusterWork, *inputs: object) -> Step:
        """Returns a step that works on the live cluster when the nodes or the inputs change. It knows every node."""

        async def with_cluster(say: Say) -> None:
            await work(await self.applier(name, say, *self.workers))

        return Step(name, Call(with_cluster, self.inputs_with_nodes(*inputs)))

    async def applier(self, step: str, say: Say, *workers: Machine) -> Applier:
        """Returns, for a hook, what looks at the live cluster and changes it.

        It knows the control planes and these workers, and the step must follow them all. A hook that awaits a machine
        whose making then fails would never end.
        """
        if not self._control_hosts:
            self._control_hosts[:] = [await login.host_to_dial() for login in self.shared.control_logins]
        operator, config = await value_of(Output.all(self.operator, self.cluster_settings.apply(settings.text)))
        if self.edit.rotations[Key.CA].is_due:
            operator = also_trusting(await value_of(self.earlier_authority), operator)
        data = {"OPERATOR": operator, "KUBEADM_CONFIG": config}
        api = ApiOverSsh(self.endpoint.url, self._control_hosts, Shell(step, say), data)
        return Applier(api, await self._wanted([*self.control_planes, *workers]), say, self.parts.find(EditedApps))

    @cached_property
    def _members_digest(self) -> Output[str]:
        names, version = [machine.name for machine in self.machines], str(self.kubernetes.version)
        machines = Output.all(*(part for machine in self.machines for part in (machine.label, machine.address)))
        return without_dependencies(machines.apply(lambda known: digest([names, known, version, self.edit.restores])))

    async def _wanted(self, machines: Sequence[Machine]) -> Wanted:
        known: list[Any] = await value_of(Output.from_input([[m.label, m.address, m.topology] for m in machines]))
        nodes = {}
        for machine, (label, address, topology) in zip(machines, known, strict=True):
            node = machine.node
            taints = tuple(f"{taint.key}:{taint.effect}" for taint in node.taints)
            nodes[node.name] = WantedNode(label, address, node.is_control_plane, taints, tuple(topology.items()))
        version, maintenance = self.kubernetes.version, self.config.maintenance
        return Wanted(
            stack=self.config.name,
            version=str(version),
            nodes=nodes,
            etcd_floor=etcd.version_of(etcd.floor(version.minor)),
            force_drain=maintenance.force_drain,
            drain_seconds=maintenance.drain_timeout,
            departed=self.edit.departed,
            settled=frozenset(self.last.settled_nodes),
            began=self.began,
            may_lose=self.edit.consent.ids,
            joined=consent.joined_machines(self.last),
        )


def once_in_a_run(function: Callable[Concatenate[Run, _P], _T]) -> Callable[Concatenate[Run, _P], _T]:
    """Keeps each result with its run. `functools.cache` would keep every run of a long-lived process alive."""

    def cached(run: Run, /, *arguments: _P.args, **named: _P.kwargs) -> _T:
        if (key := (function, *arguments, *named.items())) not in run.computed:
            run.computed[key] = function(run, *arguments, **named)
        result: _T = run.computed[key]
        return result

    return cached


class Kubeadm(ComponentResource):
    """`run` is what the steps are given.

    :param joined: The cluster to join, if this stack has none of its own.
    :param adopted: The keys of the cluster that the machines are already.
    :param with_new_keys: Adds to the first keys those that have replaced them.
    """

    def __init__(
        self,
        request: Request,
        site: Site,
        addons: AddonsSummary,
        joined: Shared | None,
        adopted: Identity | None,
        with_new_keys: Callable[[Request, Output[Identity]], Output[Identity]],
    ) -> None:
        super().__init__("keelyard:kubeadm:Kubeadm", request.name, None, request.opts)
        name, config = request.name, request.config
        lifetime: Resource | None = None
        if joined:
            shared = joined
        else:
            first, lifetime = keep_identity(name, self, adopted, protect=config.protect)
            identity = with_new_keys(request, first)
            progress = {key: rotation.goal for key, rotation in request.edit.rotations.items() if rotation.goal}
            logins = [machine.login for machine in site.machines if machine.node.is_control_plane]
            shared = Shared(
                config.name, identity, config.kubernetes, logins, config.maintenance.reboot_window, progress
            )
        people = People(request, shared.identity, shared.progress.get(Key.CA, Progress()).newest, self)
        admin = None if joined else people.admin()
        keys: dict[str, Any] = {"shared": shared, "lifetime": lifetime, "admin": admin, "people": people.users()}
        self.run = Run(**vars(request), **keys, site=site, addons=addons, component=self)
        self.register_outputs({"clusterId": self.run.cluster_id, "version": str(shared.kubernetes.version)})


def _login(alias: str, connection: Json) -> Login:
    jump = _login(f"{alias}-jump", connection["proxy"]) if connection.get("proxy") else None
    host, user, port = connection["host"], connection["user"], int(connection["port"])
    return Login(alias, host, connection["privateKey"], connection["hostKey"], user, port, jump)
