"""The `pools` block."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

from .addresses import Host as HostName
from .addresses import Interface, Name, User
from .block import Block
from .hetzner import ServerType
from .keys import HostKey
from .kubernetes import KubeletSettings
from .proxmox import Identifier, Tag, Vlan, VmId
from .scheduling import LabelKey, LabelValue, TypedTaint
from .values import Many, Map, Switch, Text, between, matching, one_of, size

HIGHEST_KEY = 250

Role = Literal["control-plane", "worker"]
Port = Annotated[int, between(1, 65535)]
_Module = Annotated[str, BeforeValidator(matching(r"\w[\w-]{0,55}", "a module's name, such as iscsi_tcp", lower=True))]
_Sysctl = Annotated[str, BeforeValidator(matching(r"\w+(\.[\w-]+)+", "a sysctl's name, such as vm.max_map_count"))]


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


class Pool(Block):
    role: Annotated[Role, one_of("control-plane", "worker", master="control-plane", control="control-plane")] = "worker"
    """`control-plane` or `worker`. A node's role can't change."""
    count: Annotated[int, between(0, HIGHEST_KEY)] | None = None
    """Nodes 1 to N. A pool gives one of `count`, `nodes` and `hosts`."""
    nodes: Many[Annotated[int, between(1, HIGHEST_KEY)]] | None = None
    """The nodes' keys, to drop or renew particular ones."""
    hosts: Map[Name, Host] | None = None
    """Machines that already exist, by key."""
    labels: Map[LabelKey, LabelValue] = {}
    """Node labels."""
    taints: Many[TypedTaint] = ()
    """Node taints, as `key=value:Effect`."""
    kernel_modules: Many[_Module] = ()
    """Loaded now and at every boot."""
    sysctls: Map[_Sysctl, Text] = {}
    """Set now and at every boot."""
    kubelet: KubeletSettings = {}
    """Fields of KubeletConfiguration, over those of `kubernetes.kubelet`."""
    ingress: Switch | None = None
    """Whether the nodes serve ingress. By default workers do, or the control planes when no worker does."""
    prepared: Switch = False
    """The machines already have kubeadm, the kubelet and a runtime, so nothing is installed."""
    first_address: Interface | None = None
    """Node 1's address; node N's is N-1 higher. On Proxmox it has a prefix length, and without it DHCP is used."""
    server_type: ServerType | None = None
    """Hetzner: by default cpx22, or cpx21 in America. `cax` types are ARM."""
    image: Text | None = None
    """Hetzner: an image in place of `hetzner.image`."""
    first_vm_id: VmId | None = None
    """Proxmox: node 1's VM id; node N's is N-1 higher. By default a range picked by the pool's name."""
    cores: Annotated[int, between(1, 512)] | None = None
    """Proxmox: by default 2."""
    memory: Annotated[int, size(bare_unit="m")] | None = None
    """Proxmox: such as `8GiB`; a bare number is MiB. By default 4GiB."""
    disk: Annotated[int, size(bare_unit="g")] | None = None
    """Proxmox: such as `40GiB`; a bare number is GiB. By default 32GiB, or the template's size if that is larger."""
    datastore: Identifier | None = None
    """Proxmox: in place of `proxmox.datastore`."""
    bridge: Identifier | None = None
    """Proxmox: in place of `proxmox.network.bridge`."""
    vlan: Vlan | None = None
    """Proxmox: in place of `proxmox.network.vlan`."""
    tags: Many[Tag] = ()
    """Proxmox: more tags for the VMs."""
    proxmox_nodes: Many[Identifier] = ()
    """Proxmox: the nodes to spread the VMs over, in turn by key."""
    template: VmId | None = None
    """Proxmox: in place of `proxmox.template`."""
    user: User | None = None
    """Proxmox: in place of `proxmox.user`."""

    @property
    def keys(self) -> list[str]:
        if self.hosts is not None:
            return list(self.hosts)
        return [str(key) for key in sorted(self.nodes or range(1, (self.count or 0) + 1))]
