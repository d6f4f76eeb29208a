"""What every step knows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pulumi import Output, Resource
from pulumi_command import remote

from ..config import StackConfig
from ..config.kubernetes import CRI_SOCKETS, Kubernetes
from ..config.load import node_settings_are_public
from ..digest import digest
from ..machine import Announce, Endpoint, Machine, Site
from ..membership.apply import Applier
from ..membership.picture import Wanted, WantedNode
from ..ssh.client import Host, Say
from ..ssh.login import Login
from ..ssh.step import Hold, Step, command_on
from ..state.history import History
from ..state.private import value_of, without_dependencies
from . import etcd, settings
from .api import ApiOverSsh, Shell
from .identity import Identity
from .parent import Parent


@dataclass(frozen=True)
class Context:
    config: StackConfig
    history: History
    machines: Sequence[Machine]
    endpoint: Endpoint
    identity: Output[Identity]
    cluster_name: str  # in a joined stack, this and the next two are the parent's
    kubernetes: Kubernetes
    control_logins: Sequence[Login]
    parent: Resource
    kubelet_flags: Mapping[str, str]  # the site's
    reboot_window: str | None  # in a joined stack, the parent's
    announce: Announce | None = None
    _control_hosts: list[Host] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        config: StackConfig,
        history: History,
        site: Site,
        identity: Output[Identity],
        joined: Parent | None,
        parent: Resource,
    ) -> "Context":
        name, kubernetes = config.name, config.kubernetes
        logins = [machine.login for machine in site.machines if machine.node.is_control_plane]
        if joined:
            name, kubernetes, logins = joined.name, joined.settings_for(config), joined.logins
        return cls(
            config,
            history,
            site.machines,
            site.endpoint,
            identity,
            name,
            kubernetes,
            logins,
            parent,
            site.kubelet_flags,
            joined.reboot_window if joined else config.maintenance.reboot_window,
            site.announce,
        )

    @cached_property
    def control_planes(self) -> list[Machine]:
        return [machine for machine in self.machines if machine.node.is_control_plane]

    @cached_property
    def workers(self) -> list[Machine]:
        return [machine for machine in self.machines if not machine.node.is_control_plane]

    @cached_property
    def cluster_settings(self) -> Output[settings.Document]:
        inside = f"{self.endpoint.host}:{self.endpoint.port}"
        return Output.all(self.endpoint.host, self.endpoint.public_host, *self.endpoint.other_hosts).apply(
            lambda names: settings.cluster(self.cluster_name, self.kubernetes, inside, names)
        )

    @cached_property
    def cluster_id(self) -> Output[str]:
        return Output.unsecret(self.identity.apply(lambda identity: identity.cluster_id))

    @cached_property
    def operator(self) -> Output[str]:
        return self.identity.apply(lambda identity: identity.operator_kubeconfig(self.cluster_name, self.endpoint.url))

    @cached_property
    def hides_settings(self) -> bool:
        """Whether what a worker is told may hold a secret. A joined stack can't tell of its parent's settings."""
        has_logins = any(registry.password for registry in self.kubernetes.registries.values())
        return has_logins or bool(self.config.join) or not node_settings_are_public(self.config)

    def basics(self, machine: Machine) -> dict[str, Any]:
        return {
            "NODE": machine.name,
            "CONTROL_PLANE": machine.node.is_control_plane,
            "PREPARED": machine.node.pool.prepared,
            "CRI_SOCKET": CRI_SOCKETS[self.kubernetes.runtime],
        }

    def membership(self, machine: Machine) -> dict[str, Any]:
        """Only a control plane is ever sent the stack's credential."""
        return {
            **self.basics(machine),
            "ADDRESS": machine.address,
            "CLUSTER_ID": self.cluster_id,
            "ENDPOINT": self.endpoint.url,
            "OWNS_CLUSTER": not self.config.join,
            "OPERATOR": self.operator if machine.node.is_control_plane else "",
        }

    @cached_property
    def members_digest(self) -> Output[str]:
        names, version = [machine.name for machine in self.machines], str(self.kubernetes.version)
        machines = Output.all(*(part for machine in self.machines for part in (machine.label, machine.address)))
        return without_dependencies(
            machines.apply(lambda known: digest([names, known, version, self.history.restores]))
        )

    @cached_property
    def leaving(self) -> list[str]:
        """The nodes that have left the file, and whose steps Pulumi has yet to delete."""
        names = {f"{node}-{step}": node for node in self.history.departures for step in ("upgrade-node", "roll")}
        declared = {names[step] for step, _ in self.history.state.of_type("command:remote:Command", named=names)}
        return sorted(declared - {machine.name for machine in self.machines})

    def _wanted(self, machines: Sequence[Machine]) -> Output[Wanted]:
        def gather(known: list[Any]) -> Wanted:
            nodes = {}
            for machine, (label, address, topology) in zip(machines, known, strict=True):
                taints = tuple(f"{taint.key}:{taint.effect}" for taint in machine.node.taints)
                nodes[machine.name] = WantedNode(
                    label, address, machine.node.is_control_plane, taints, tuple(topology.items())
                )
            version, maintenance = self.kubernetes.version, self.config.maintenance
            floor = etcd.version_of(etcd.floor(version.minor))
            return Wanted(
                stack=self.config.name,
                version=str(version),
                nodes=nodes,
                etcd_floor=floor,
                force_drain=maintenance.force_drain,
                drain_seconds=maintenance.drain_timeout,
                settled=self.history.settled,
                began=self.history.began,
                may_lose=self.history.consent.ids,
            )

        return Output.from_input([[m.label, m.address, m.topology] for m in machines]).apply(gather)

    async def applier(self, step: str, say: Say, *workers: Machine) -> Applier:
        """For a hook: what looks at the live cluster and changes it, given the control planes and these machines.

        The step must follow them all. A hook that awaits a machine whose making then fails would never end.
        """
        if not self._control_hosts:
            self._control_hosts[:] = [await login.host_to_dial() for login in self.control_logins]
        secrets = await value_of(Output.all(self.operator, self.cluster_settings.apply(settings.text)))
        data = {"OPERATOR": secrets[0], "KUBEADM_CONFIG": secrets[1]}
        api = ApiOverSsh(self.endpoint.url, self._control_hosts, Shell(step, say), data)
        return Applier(api, await value_of(self._wanted([*self.control_planes, *workers])), say)

    def hold(self, machine: Machine) -> Hold:
        return self.history.behind.hold(machine.name, machine.id)

    def command(self, machine: Machine, step: Step, *after: Resource, **options: Any) -> remote.Command:
        return command_on(machine.login, step, parent=self.parent, after=after, **options)
