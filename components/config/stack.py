"""The whole stack file."""

from typing import Self

from pydantic import model_validator

from .. import sites
from .access import Admin, ApiEndpoint, Ingress, Join, LoadBalancer, Person, Ssh, Wireguard
from .addresses import Name
from .apps import Apps
from .block import Block
from .kubernetes import Kubernetes
from .operations import Addons, Backup, Maintenance, Restore
from .pools import Pool
from .site_fields import StackFields
from .values import Map, Switch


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
    """Your own manifests and charts, installed with the cluster."""
    users: Map[Name, Person] = {}
    """People, by name. Each gets a kubeconfig, which stops working when the name is removed."""
    ssh: Ssh = Ssh()
    """Keys for logging in to the machines."""
    wireguard: Wireguard = Wireguard()
    """The links between sites."""
    admin: Admin = Admin()
    """The credential in the `kubeconfig` output."""
    maintenance: Maintenance = Maintenance()
    """How nodes are drained, updated and rebooted."""
    backup: Backup = Backup()
    """Snapshots of etcd."""
    restore: Restore | None = None
    """Brings the cluster back from a snapshot."""
    protect: Switch = False
    """Refuses `pulumi destroy`, and deletion in the cloud's console. With `adopt` it is on unless it is set."""
    adopt: Switch = False
    """Takes over the kubeadm cluster that the listed hosts are. It can't change."""
    join: Join | None = None
    """Adds these pools to another stack's cluster, instead of starting one."""
    allow_join: Switch = False
    """Shares the cluster's keys, as a secret output, with stacks that `join` it."""


class StackConfig(StackFields, _OnEverySite):
    @property
    def founding_site(self) -> str:
        """The one with the API's endpoint: the cloud, if there is one. Hosts alone are the site `hosts`."""
        makers = [kind for kind in sites.kinds() if kind.makes_machines and kind.is_used(self)]
        return min(makers, key=lambda kind: kind.on_lan).name if makers else "hosts"

    def site_of(self, pool: Pool) -> str:
        return pool.site or self.founding_site

    @property
    def remote_sites(self) -> list[str]:
        """Those that have nodes, and that a link leads to."""
        return sorted({self.site_of(pool) for pool in self.pools.values() if pool.numbers} - {self.founding_site})

    @model_validator(mode="after")
    def _protect_what_is_adopted(self) -> Self:
        if self.adopt and "protect" not in self.model_fields_set:
            object.__setattr__(self, "protect", True)  # the model is frozen
        return self
