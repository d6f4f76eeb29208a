"""The whole stack file."""

from .access import Admin, ApiEndpoint, Ingress, Join, Ssh
from .addresses import Name
from .block import Block
from .hetzner import Hetzner
from .kubernetes import Kubernetes
from .operations import Addons, Backup, Maintenance, Restore
from .pools import Pool
from .proxmox import Proxmox
from .values import Map, Switch


class StackConfig(Block):
    name: Name
    """The cluster's name, which starts every node's. By default the stack's name. It can't change."""
    kubernetes: Kubernetes
    """The version, and the settings of Kubernetes itself."""
    pools: Map[Name, Pool]
    """Groups of like nodes, by name. A node is `<name>-<pool>-<key>`."""
    hetzner: Hetzner | None = None
    """Builds the cluster on Hetzner Cloud. The token is `hcloud:token` or `HCLOUD_TOKEN`."""
    proxmox: Proxmox | None = None
    """Builds the cluster on Proxmox VE."""
    api_endpoint: ApiEndpoint = ApiEndpoint()
    """Off Hetzner: where the API is reached."""
    ingress: Ingress = Ingress()
    """The ingress controller."""
    addons: Addons = Addons()
    """Optional add-ons."""
    ssh: Ssh = Ssh()
    """Keys for logging in to the machines."""
    admin: Admin = Admin()
    """The credential in the `kubeconfig` output."""
    maintenance: Maintenance = Maintenance()
    """How nodes are drained, updated and rebooted."""
    backup: Backup = Backup()
    """Snapshots of etcd."""
    restore: Restore | None = None
    """Brings the cluster back from a snapshot."""
    protect: Switch = False
    """Refuses `pulumi destroy`, and deletion in the cloud's console."""
    join: Join | None = None
    """Adds these pools to another stack's cluster, instead of founding one."""
    allow_join: Switch = False
    """Shares the cluster's keys, as a secret output, with stacks that `join` it."""
