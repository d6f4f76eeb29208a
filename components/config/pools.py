"""The `pools` block, with a pool's labels, taints, disks and hosts."""

import math
import re
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, PlainValidator

from .addresses import HostName, Interface, Name, User
from .block import Block, fold
from .errors import show
from .keys import HostKey
from .kubernetes import KubeletSettings
from .reach import NEW_MACHINES, Reach
from .sites import PoolFields
from .talos import CertFingerprint, Talos
from .values import IN_MEBIBYTES, Many, Map, Switch, Text, between, items, like, matching, one_of, size, text

HIGHEST_NUMBER = 250
LONGEST_NODE_NAME = 52  # `system:node:` and the name must fit a certificate's 64 characters
MOST_DISKS = 8
# The system needs what is in these, or `kubeadm reset` empties them.
_NOT_WITHIN = "/bin /boot /dev /etc /lib /proc /root /run /sbin /sys /usr /opt/cni /var/log/keelyard"
_NOT_IN_VAR_LIB = "apt cloud cni dpkg etcd keelyard kubelet systemd"
_WORD = r"[a-zA-Z0-9]([-\w.]{0,61}[a-zA-Z0-9])?"
_PREFIX = r"(?=[^/]{1,253}/)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/"
_RULE = "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
_EFFECTS = {fold(effect): effect for effect in ("NoSchedule", "PreferNoSchedule", "NoExecute")}

_any_key = matching(f"({_PREFIX})?{_WORD}", f"a valid key. Use an optional prefix.example/ and {_RULE}")
_any_value = matching(f"({_WORD})?", f"a valid value. Use {_RULE}")


def _label_value(value: Any) -> str:
    if date := re.fullmatch(r"(\d{4}-\d\d-\d\d)( 00:00:00 \+0000 UTC)", str(value)):
        raise ValueError(f'YAML read this as a date and a time. Put it in quotes, as in "{date[1]}"')
    return _any_value(value)


def _label_key(value: Any) -> str:
    key = _any_key(value)
    if key.startswith("keelyard/") or key in ("kubernetes.io/hostname", "node-role.kubernetes.io/control-plane"):
        raise ValueError(f"{key} is set by Keelyard or Kubernetes. Remove it")
    return key


class Taint(NamedTuple):
    key: str
    value: str
    effect: str

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"

    def as_object(self) -> dict[str, str]:
        return {field: value for field, value in self._asdict().items() if value}


def _taint(typed: Any) -> Taint:
    if isinstance(typed, dict) and typed.keys() <= set(Taint._fields):
        typed = Taint(*(text(typed.get(field, "")) for field in Taint._fields))
    line = text(str(typed))
    found = re.fullmatch(r"([^=:]+)(?:=([^=:]*))?:([^=:]+)", line)
    if not found or fold(found[3]) not in _EFFECTS:
        effects = ", ".join(_EFFECTS.values())
        raise ValueError(f"{show(line)} is not a taint. Write key=value:Effect or key:Effect, with one of {effects}")
    return Taint(_label_key(found[1]), _label_value(found[2] or ""), _EFFECTS[fold(found[3])])


CONTROL_PLANE_TAINT = Taint("node-role.kubernetes.io/control-plane", "", "NoSchedule")

LabelKey = Annotated[str, BeforeValidator(_label_key)]
LabelValue = Annotated[str, BeforeValidator(_label_value)]
TypedTaint = Annotated[Taint, PlainValidator(_taint, json_schema_input_type=str)]


def _mount(value: Any) -> str:
    typed = text(value)
    if not re.fullmatch(r"(/+\w[\w.-]*)+/*", typed, re.ASCII) or len(typed) > 100:
        raise ValueError(f"{show(typed)} is not a plain path of up to 100 characters. Give one such as /mnt/data")
    path = PurePosixPath("/" + typed.lstrip("/"))
    for taken in map(PurePosixPath, (*_NOT_WITHIN.split(), *(f"/var/lib/{name}" for name in _NOT_IN_VAR_LIB.split()))):
        if path.is_relative_to(taken) or taken.is_relative_to(path):
            raise ValueError(f"{path} would hide or share {taken}, which the node needs. Use one such as /mnt/data")
    return str(path)


class DataDisk(Block):
    size: Annotated[int, size(bare_unit="g"), IN_MEBIBYTES]
    """Such as `100GiB`; a bare number is GiB. It can grow."""
    mount: Annotated[str, BeforeValidator(_mount)] | None = None
    """Where it is mounted. An empty disk gets ext4. Without this, it is left raw.

    The folder must be empty. The kubelet doesn't start without the disk. Only a blank disk is formatted: one that has
    ext4 or XFS is mounted as it is, and anything else stops the run.

    Keelyard knows a disk by its `name`. So when you change `mount`, also set `name` to the old name. No pod may be
    using the disk.
    """
    name: Name | None = None
    """Tells it from the node's other disks. By default the last part of `mount`, or `raw`."""
    delete_with_node: Switch = False
    """Lets the disk and its data be deleted, when its node is."""

    @property
    def id(self) -> str:
        return self.name or re.sub(r"[^a-z0-9]+", "-", PurePosixPath(self.mount or "raw").name.lower()).strip("-")

    @property
    def gibibytes(self) -> int:
        return math.ceil(self.size / 1024)


def _one_or_more(value: Any) -> Any:
    return items([value] if isinstance(value, dict) else value)


def _distinct_disks(disks: tuple[DataDisk, ...]) -> tuple[DataDisk, ...]:
    if len(disks) > MOST_DISKS:
        raise ValueError(f"has {len(disks)} disks, and the limit is {MOST_DISKS}")
    for index, disk in enumerate(disks):
        if not disk.id:
            raise ValueError(f"{disk.mount} gives its disk no name. Add a `name`")
        for other in disks[:index]:
            if other.id == disk.id:
                raise ValueError(f"has two disks named {disk.id}. Give one a `name`")
            shorter, longer = sorted((f"{disk.mount}/", f"{other.mount}/"))
            if disk.mount and other.mount and longer.startswith(shorter):
                raise ValueError(f"mounts {other.mount} and {disk.mount}, one within the other. Keep them apart")
    return tuple(sorted(disks, key=lambda disk: disk.id))


# Not `Many`, which would take two like disks for one that was typed twice.
DataDisks = Annotated[tuple[DataDisk, ...], BeforeValidator(_one_or_more), AfterValidator(_distinct_disks)]


Role = Literal["control-plane", "worker"]
Port = Annotated[int, between(1, 65535)]
_Module = Annotated[str, like(r"\w[\w-]{0,55}", "a module's name, such as iscsi_tcp", lower=True)]
_Sysctl = Annotated[str, like(r"\w+(\.[\w-]+)+", "a sysctl's name, such as vm.max_map_count")]
_OWN_PACKAGES = "kubeadm kubelet kubectl cri-tools kubernetes-cni containerd containerd.io runc cri-o"


def _not_keelyards(package: str) -> str:
    if package in _OWN_PACKAGES.split():
        raise ValueError(f"{package} is installed by Keelyard. Remove it")
    return package


# apt takes a dash at the end for an order to remove.
_a_package = like(r"[a-z0-9][-a-z0-9+.]{0,98}[a-z0-9+]", "a package's name, such as open-iscsi", lower=True)
_Package = Annotated[str, _a_package, AfterValidator(_not_keelyards)]

_STAYS_INSTALLED = Reach(
    "One that leaves the list stays installed.",
    "any package that has left the list stays installed on {names}. Remove it there with apt-get, or {renew}.",
    only_losses=True,
)
_STAYS_LOADED = Reach(
    "One that leaves the list stays loaded until a reboot.",
    "any module that has left the list stays loaded on {names}. To unload it, set a new `maintenance.reboot`.",
    only_losses=True,
)
_PREFIX_STAYS = replace(NEW_MACHINES, note="Only new VMs get another prefix length.").at("proxmox")


class Jump(Block):
    address: HostName
    """Its address or host name."""
    port: Port = 22
    """Its SSH port."""
    user: User = "root"
    """The login user."""
    host_key: HostKey | None = None
    """Its ed25519 or ECDSA host key. Without one, the key seen at the first login is pinned."""


class ListedHost(Jump):
    user: User = "root"
    """The login user: root, or one with passwordless sudo."""
    jump: Jump | None = None
    """A host to connect through."""
    node_name: HostName | None = None
    """Its Node's name, in place of `<name>-<pool>-<host>`. An adopted node keeps its own this way."""
    static_address: Interface | None = None
    """With `talos`: the address to give it, such as `192.168.1.60/24`. Without it, DHCP must always give `address`."""
    cert_fingerprint: CertFingerprint | None = None
    """With `talos`: the fingerprint on its console. Without one, whatever waits at `address` is installed."""


class _OnEverySite(Block):
    role: Annotated[Role, one_of("control-plane", "worker", master="control-plane", control="control-plane")] = "worker"
    """`control-plane` or `worker`. A node's role can't change."""
    site: Name | None = None
    """`hetzner`, `proxmox`, or for hosts a name of your own for their network. By default the control planes' site."""
    remote_control_plane: Switch = False
    """Lets control planes be outside the founding site, where etcd depends on the link.

    Every write to etcd may then wait for the link. The API's address stays at the founding site, so losing that site
    still stops the API. While a site with a control plane is down, you can add and remove workers, but not upgrade or
    reconfigure the cluster.
    """
    count: Annotated[int, between(0, HIGHEST_NUMBER)] | None = None
    """Nodes 1 to N. A pool gives one of `count`, `nodes`, `hosts` and `autoscale`."""
    nodes: Many[Annotated[int, between(1, HIGHEST_NUMBER)]] | None = None
    """The nodes' numbers, to drop or renew particular ones."""
    hosts: Map[Name, ListedHost] | None = None
    """Machines that already exist, by name."""
    labels: Map[LabelKey, LabelValue] = {}
    """Node labels.

    Labels that you add by hand stay. Keelyard also sets `keelyard/site`, and the two below, unless the pool, you or a
    controller have given them a value. After you migrate a VM, `pulumi up --refresh` corrects its zone.

    | label | on Hetzner | on Proxmox |
    |---|---|---|
    | `topology.kubernetes.io/region` | the location, such as `fsn1` | `proxmox` |
    | `topology.kubernetes.io/zone` | as Hetzner's controller sets it, such as `fsn1-dc14` | the host, such as `pve1` |
    """
    taints: Many[TypedTaint] = ()
    """Node taints, as `key=value:Effect`.

    Taints that you add by hand are removed when this list next changes.
    """
    kernel_modules: Annotated[Many[_Module], _STAYS_LOADED] = ()
    """Loaded now and at every boot."""
    sysctls: Map[_Sysctl, Text] = {}
    """Set now and at every boot."""
    packages: Annotated[Many[_Package], _STAYS_INSTALLED] = ()
    """More of the distribution's packages, such as `open-iscsi`.

    They are installed on all of the pool's nodes at once. A package is refused if installing it would remove another.
    """
    data_disks: DataDisks = ()
    """More disks for each node: volumes on Hetzner, and virtual disks on Proxmox.

    Existing hosts can't have them. On a prepared pool with a read-only `/etc`, they must be raw. The output `nodes` has
    each disk's device.

    A disk that you take out of the list is unmounted. On Hetzner it is detached and stays. With `deleteWithNode` it
    would be deleted, so that edit or a new `name` is refused unless `maintenance.allowDataLoss` names the disk. On
    Proxmox the edit is refused without `deleteWithNode`, and with it the disk stays attached until its VM is deleted.
    """
    kubelet: KubeletSettings = {}
    """Fields of KubeletConfiguration, over those of `kubernetes.kubelet`."""
    ingress: Switch | None = None
    """Whether the nodes serve ingress. By default workers do, or the control planes when no worker does."""
    prepared: Switch = False
    """The machines already have kubeadm, the kubelet and a runtime, so nothing is installed."""
    talos: Talos | None = None
    """The pool's hosts wait in Talos' maintenance mode, and are installed as workers."""
    first_address: Annotated[Interface | None, _PREFIX_STAYS] = None
    """Node 1's address; node N's is N-1 higher. On Proxmox it has a prefix length, and without it DHCP is used.

    On Hetzner each pool gets a /24 by default, chosen by a hash of its name, and node 3 gets address .3 in it. If the
    preview says that two pools have the same one, give one of them an address in the upper half of
    `hetzner.networkCidr`.
    """


class Pool(PoolFields, _OnEverySite):
    @property
    def numbers(self) -> list[str]:
        """Returns the last part of each node's name: its number, or a host's name."""
        if self.hosts is not None:
            return list(self.hosts)
        return [str(number) for number in sorted(self.nodes or range(1, (self.count or 0) + 1))]

    @property
    def new_numbers(self) -> str:
        """Says how to replace all of the pool's machines."""
        if self.hosts is not None:
            return "put other hosts in a new pool"
        taken = [int(number) for number in self.numbers]
        after = [*range(max(taken, default=0) + 1, HIGHEST_NUMBER + 1), *range(1, HIGHEST_NUMBER + 1)]
        free = sorted([number for number in dict.fromkeys(after) if number not in taken][: len(taken)])
        shown = [*free[:2], "...", free[-1]] if len(free) > 6 else free
        return f"give the pool new numbers, as in `nodes: [{', '.join(map(str, shown))}]`"
