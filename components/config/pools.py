"""The `pools` block."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator

from .addresses import Host as HostName
from .addresses import Interface, Name, User
from .block import Block
from .disks import DataDisks
from .keys import HostKey
from .kubernetes import KubeletSettings
from .scheduling import LabelKey, LabelValue, TypedTaint
from .site_fields import PoolFields
from .values import Many, Map, Switch, Text, between, matching, one_of

HIGHEST_NUMBER = 250
LONGEST_NODE_NAME = 52  # `system:node:` and the name must fit a certificate's 64 characters

Role = Literal["control-plane", "worker"]
Port = Annotated[int, between(1, 65535)]
_Module = Annotated[str, BeforeValidator(matching(r"\w[\w-]{0,55}", "a module's name, such as iscsi_tcp", lower=True))]
_Sysctl = Annotated[str, BeforeValidator(matching(r"\w+(\.[\w-]+)+", "a sysctl's name, such as vm.max_map_count"))]
_OWN_PACKAGES = "kubeadm kubelet kubectl cri-tools kubernetes-cni containerd containerd.io runc cri-o"


def _not_own(package: str) -> str:
    if package in _OWN_PACKAGES.split():
        raise ValueError(f"{package} is installed by Keelyard. Remove it")
    return package


# apt takes a dash at the end for an order to remove.
_a_package = matching(r"[a-z0-9][-a-z0-9+.]{0,98}[a-z0-9+]", "a package's name, such as open-iscsi", lower=True)
_Package = Annotated[str, BeforeValidator(_a_package), AfterValidator(_not_own)]


class Jump(Block):
    address: HostName
    """Its address or host name."""
    port: Port = 22
    """Its SSH port."""
    user: User = "root"
    """The login user."""
    host_key: HostKey | None = None
    """Its ed25519 or ECDSA host key. Without one, the key seen at the first login is pinned."""


class Host(Jump):
    user: User = "root"
    """The login user: root, or one with passwordless sudo."""
    jump: Jump | None = None
    """A host to connect through."""
    node_name: HostName | None = None
    """Its Node's name, in place of `<name>-<pool>-<host>`. An adopted node keeps its own this way."""


class _OnEverySite(Block):
    role: Annotated[Role, one_of("control-plane", "worker", master="control-plane", control="control-plane")] = "worker"
    """`control-plane` or `worker`. A node's role can't change."""
    site: Name | None = None
    """`hetzner`, `proxmox`, or for hosts a name of your own for their network. By default the control planes' site."""
    remote_control_plane: Switch = False
    """Lets control planes be outside the founding site, where etcd depends on the link."""
    count: Annotated[int, between(0, HIGHEST_NUMBER)] | None = None
    """Nodes 1 to N. A pool gives one of `count`, `nodes` and `hosts`."""
    nodes: Many[Annotated[int, between(1, HIGHEST_NUMBER)]] | None = None
    """The nodes' numbers, to drop or renew particular ones."""
    hosts: Map[Name, Host] | None = None
    """Machines that already exist, by name."""
    labels: Map[LabelKey, LabelValue] = {}
    """Node labels."""
    taints: Many[TypedTaint] = ()
    """Node taints, as `key=value:Effect`."""
    kernel_modules: Many[_Module] = ()
    """Loaded now and at every boot."""
    sysctls: Map[_Sysctl, Text] = {}
    """Set now and at every boot."""
    packages: Many[_Package] = ()
    """More of the distribution's packages, such as `open-iscsi`. One that leaves the list stays installed."""
    data_disks: DataDisks = ()
    """More disks for each node: volumes on Hetzner, and virtual disks on Proxmox."""
    kubelet: KubeletSettings = {}
    """Fields of KubeletConfiguration, over those of `kubernetes.kubelet`."""
    ingress: Switch | None = None
    """Whether the nodes serve ingress. By default workers do, or the control planes when no worker does."""
    prepared: Switch = False
    """The machines already have kubeadm, the kubelet and a runtime, so nothing is installed."""
    first_address: Interface | None = None
    """Node 1's address; node N's is N-1 higher. On Proxmox it has a prefix length, and without it DHCP is used."""


class Pool(PoolFields, _OnEverySite):
    @property
    def numbers(self) -> list[str]:
        """Or the names of its hosts."""
        if self.hosts is not None:
            return list(self.hosts)
        return [str(number) for number in sorted(self.nodes or range(1, (self.count or 0) + 1))]

    @property
    def new_numbers(self) -> str:
        """How to get as many new machines."""
        if self.hosts is not None:
            return "put other hosts in a new pool"
        taken = [int(number) for number in self.numbers]
        after = [*range(max(taken, default=0) + 1, HIGHEST_NUMBER + 1), *range(1, HIGHEST_NUMBER + 1)]
        free = sorted([number for number in dict.fromkeys(after) if number not in taken][: len(taken)])
        shown = [*free[:2], "...", free[-1]] if len(free) > 6 else free
        return f"give the pool new numbers, as in `nodes: [{', '.join(map(str, shown))}]`"
