"""The whole stack file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from pydantic import PrivateAttr, model_validator

from . import sites
from .access import Admin, ApiEndpoint, Ingress, Join, LoadBalancer, Person, Ssh, Watcher, Wireguard
from .addresses import Name, PersonName
from .apps import Apps
from .block import Block
from .kubernetes import Kubernetes
from .operations import Addons, Backup, Maintenance, Restore
from .pools import Pool
from .sites import StackFields
from .values import Map, Switch


@dataclass(frozen=True)
class Origin:
    """Where a config's settings came from. Two configs with the same settings are equal, whatever this says."""

    # The nodes' settings stand in the stack file with no `secure:`. Of settings from code, nobody can tell.
    node_settings_are_public: bool = field(default=False, compare=False)
    # The values that a file has, and those of them that may be encrypted. Each key on the way to one is folded.
    typed_paths: frozenset[tuple[str, ...]] = field(default=frozenset(), compare=False)
    secret_paths: frozenset[tuple[str, ...]] = field(default=frozenset(), compare=False)
    # The resources whose Outputs were among the settings.
    sources: tuple[Any, ...] = field(default=(), compare=False)
    # With `keelyard:extends`, the file and line of each setting, by its folded path.
    places: Mapping[str, str] = field(default_factory=dict, compare=False)


class _OnEverySite(Block):
    name: Name
    """The cluster's name, which starts every node's. By default the stack's name. It can't change."""
    kubernetes: Kubernetes
    """The version, and the settings of Kubernetes itself."""
    pools: Map[Name, Pool]
    """Groups of like nodes, by name. A node is `<name>-<pool>-<number>`, or ends in its host's name."""
    api_endpoint: ApiEndpoint = ApiEndpoint()
    """Off Hetzner: where the API is reached."""
    ingress: Ingress = Ingress()
    """The ingress controller."""
    load_balancer: LoadBalancer = LoadBalancer()
    """Off Hetzner: addresses for Services of type LoadBalancer."""
    addons: Addons = Addons()
    """Optional add-ons."""
    apps: Apps = Apps()
    """Your own manifests, charts and secrets, installed with the cluster."""
    users: Map[PersonName, Person] = {}
    """People, by name or e-mail address. Each gets a kubeconfig, which stops working when the name is removed."""
    ssh: Ssh = Ssh()
    """Keys for logging in to the machines."""
    wireguard: Wireguard = Wireguard()
    """The links between sites."""
    admin: Admin = Admin()
    """The credential in the `kubeconfig` output."""
    watcher: Watcher | None = None
    """A credential that can run `keelyard status` and nothing else. `keelyard watcher` prints it."""
    maintenance: Maintenance = Maintenance()
    """How nodes are drained, updated and rebooted."""
    backup: Backup = Backup()
    """Snapshots of etcd, and backups of volumes."""
    restore: Restore | None = None
    """Brings the cluster back from a snapshot, or namespaces from a backup of volumes."""
    protect: Switch = False
    """Refuses `pulumi destroy`, and deletion in the cloud's console. With `adopt` it is on unless it is set."""
    adopt: Switch = False
    """Takes over the kubeadm cluster that the listed hosts are. It can't change."""
    join: Join | None = None
    """Adds these pools to another stack's cluster, instead of starting one."""
    allow_join: Switch = False
    """Shares the cluster's keys, as a secret output, with stacks that `join` it."""


class StackConfig(StackFields, _OnEverySite):
    _origin: Origin = PrivateAttr(default=Origin())

    @property
    def origin(self) -> Origin:
        return self._origin

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Makes a copy. What a program puts into it may be a secret, whatever the file had."""
        copy = super().model_copy(update=update, deep=deep)
        if update:
            copy._origin = Origin(sources=self._origin.sources)
        return copy

    def with_origin(self, origin: Origin) -> Self:
        copy = self.model_copy()
        copy._origin = origin
        return copy

    @property
    def cloud_site(self) -> str | None:
        return next((kind.name for kind in sites.kinds() if not kind.on_lan and kind.is_used(self)), None)

    @property
    def founding_site(self) -> str:
        """Returns the control planes' site, which has the API's endpoint. The file gives only a LAN's endpoint."""
        named = [p.site for p in self.pools.values() if p.role == "control-plane" and not p.remote_control_plane]
        if named and all(named):
            return str(named[0])
        lans = [kind for kind in sites.kinds() if kind.on_lan and kind.is_used(self)]
        if self.cloud_site and not (lans and self.api_endpoint.model_fields_set):
            return self.cloud_site
        return next((kind.name for kind in lans if kind.makes_machines), "hosts")

    @property
    def ingress_site(self) -> str:
        """Says where pools serve ingress by default. A cloud's pool that asks for it takes it to the balancer."""
        asking = {self.site_of(pool) for pool in self.pools.values() if pool.ingress}
        return self.cloud_site if self.cloud_site and self.cloud_site in asking else self.founding_site

    @property
    def hub(self) -> str | None:
        """Says where the links meet: the cloud's gateways, or else a node."""
        return self.cloud_site or self.wireguard.hub

    def site_of(self, pool: Pool) -> str:
        return pool.site or self.founding_site

    @property
    def remote_sites(self) -> list[str]:
        """Returns the other sites than the founding one that have nodes, or may get some from a joined stack."""
        own = {self.site_of(pool) for pool in self.pools.values() if pool.numbers}
        return sorted({*own, *self.wireguard.joined_networks} - {self.founding_site})

    @property
    def autoscales(self) -> bool:
        return any(pool.autoscale for pool in self.pools.values())

    @property
    def pod_security(self) -> dict[str, str]:
        """Returns the level of Pod Security by namespace. Without one, whoever may run a pod is root on its node."""
        people = (person for person in self.users.values() if person.role != "view")
        limited = {namespace: "baseline" for person in people for namespace in person.namespaces or ()}
        return dict(sorted({**limited, **self.kubernetes.pod_security}.items()))

    @model_validator(mode="after")
    def _protect_what_is_adopted(self) -> Self:
        if self.adopt and "protect" not in self.model_fields_set:
            object.__setattr__(self, "protect", True)  # the model is frozen
        return self

    @model_validator(mode="after")
    def _enforce_policies_only_beside_own_flannel(self) -> Self:
        kubernetes = self.kubernetes
        if (kubernetes.cni == "none" or self.join) and "network_policy" not in kubernetes.model_fields_set:
            object.__setattr__(kubernetes, "network_policy", False)
        return self
