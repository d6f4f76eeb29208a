"""The blocks about running a cluster: maintenance, backups and add-ons."""

import re
import zoneinfo
from functools import cache
from typing import Annotated, Any, NamedTuple
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, WrapValidator

from .addresses import Namespace, Url
from .block import Block
from .errors import show
from .keys import Certificates
from .reach import NOT_PREPARED
from .sites import AddonFields
from .values import (
    Counter,
    Many,
    Map,
    Period,
    Seconds,
    Secret,
    Switch,
    Text,
    between,
    items,
    like,
    matching,
    switch,
    text,
)

SNAPSHOT_NAME = r"[a-z0-9][-a-z0-9.]*-\d{8}-\d{6}"
_NODE_NAME = r"[a-z0-9]+([-.]+[a-z0-9]+)*"
_A_NODE = "a node's name, such as demo-general-2"
_SOME_DATA = "the name of a node, a disk, a claim or a volume, such as demo-general-2 or shop/postgres-data"
_A_SNAPSHOT = "latest, or a snapshot's name such as demo-control-1-20270131-060000"
_A_BACKUP = "latest, or the name of a backup of volumes, such as volumes-20270131-060000"
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_TIME = r"([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)"
_SHORTEST = 15  # minutes


class Window(NamedTuple):
    """A weekly window of time, as in `Sun 03:00-05:00 UTC`."""

    days: tuple[int, ...]  # on which it opens. Monday is 0
    start: int  # minutes after midnight
    minutes: int
    zone: str

    def __str__(self) -> str:
        days = "daily" if len(self.days) == 7 else ",".join(_DAYS[day][:3].title() for day in self.days)
        start, end = divmod(self.start, 60), divmod((self.start + self.minutes - 1) % 1440 + 1, 60)
        return f"{days} {start[0]:02}:{start[1]:02}-{end[0]:02}:{end[1]:02} {self.zone}"

    @classmethod
    def parse(cls, value: Any) -> "Window":
        line = text(value).replace("\u2013", "-")
        if not (found := re.fullmatch(rf"([A-Za-z, -]*?) *{_TIME} *- *{_TIME} *([\w/+-]*)", line, re.ASCII)):
            raise ValueError(f"{show(line)} is not a window. Write it as Sun 03:00-05:00 UTC")
        start, end = (int(found[group]) * 60 + int(found[group + 1]) for group in (2, 4))
        minutes = end - start if end > start else (end - start) % 1440  # it may pass midnight
        if minutes < _SHORTEST:
            raise ValueError(f"{show(line)} is shorter than {_SHORTEST} minutes. Make it longer")
        return cls(_days(found[1].lower()), start % 1440, minutes, _zone(found[6]))


def _day(word: str) -> int:
    for number, name in enumerate(_DAYS):
        if len(word) >= 3 and f"{name}s".startswith(word):
            return number
    raise ValueError(f"{show(word)} is not a day. Write days as Sun, as Sat,Sun or as Mon-Fri, or write daily")


def _days(typed: str) -> tuple[int, ...]:
    if typed.strip() in ("", "daily"):
        return tuple(range(7))
    days: set[int] = set()
    for part in re.split(r"[ ,]+", re.sub(r" *- *", "-", typed).strip(" ,")):
        first, dash, last = part.partition("-")
        start, end = _day(first), _day(last if dash else first)
        days |= {(start + offset) % 7 for offset in range((end - start) % 7 + 1)}
    return tuple(sorted(days))


@cache  # listing the zones opens each one's file, and every node's step reads the window
def _zone(typed: str) -> str:
    """Finds a zone by its place. It refuses a short name such as EST, as some of those never follow summer time."""
    if typed.upper() == "UTC":
        return "UTC"
    for name in zoneinfo.available_timezones():
        if "/" in name and name.lower() == typed.lower():
            return name
    found = f"{show(typed)} is not a time zone" if typed else "names no time zone"
    raise ValueError(f"{found}. End it with UTC, or with a place such as Europe/Berlin")


TypedWindow = Annotated[str, BeforeValidator(lambda value: str(Window.parse(value)))]
NodeName = Annotated[str, like(_NODE_NAME, _A_NODE, lower=True)]


def _data_name(value: Any) -> str:
    name = matching(f"({_NODE_NAME}/)?{_NODE_NAME}", _SOME_DATA, lower=True)(value)
    if name in ("true", "yes", "all") or means_no(name):
        raise ValueError(f"is no switch. Remove it, or list {_SOME_DATA}")
    return name


def _all_or_some(value: Any, _: object) -> bool | tuple[str, ...]:
    """Reads a switch or a list of nodes. Pydantic would report a mistake once for each of the two forms."""
    try:
        return switch(value)
    except ValueError:
        name = matching(_NODE_NAME, f"true, false or {_A_NODE}", lower=True)
        return tuple(sorted(set(map(name, items(value)))))


def means_no(token: str) -> bool:
    return token.lower() in ("false", "no", "off", "never", "none", "disabled")


def _rebuild_token(token: str) -> str:
    if means_no(token):
        raise ValueError(f"any new value rebuilds the machine, and so would {token}. Remove the entry")
    return token


class Maintenance(Block):
    max_unavailable: Annotated[int, between(1, 100)] = 1
    """How many workers are upgraded, reconfigured or rebooted at once."""
    drain_timeout: Seconds = 300
    """How long a drain may take, such as `5m`; a bare number is seconds."""
    force_drain: Annotated[Switch | Many[NodeName], WrapValidator(_all_or_some)] = False
    """Lets a drain delete pods that a budget protects, or that have no controller. `true`, or the names of nodes."""
    allow_data_loss: Many[Annotated[str, BeforeValidator(_data_name)]] = ()
    """Nodes, disks (`NODE-DISK`), claims (`NAMESPACE/NAME`) or volumes whose data may be lost: those that exist now.

    A node's name covers all its local volumes, and the data disks that go with its machine.

    A name stands for whatever has it in the first `pulumi up` that sees the name, and a name that nothing has is
    refused. It still holds after a run that failed. Once that node, disk or volume is gone, the name allows nothing,
    even if a new one gets the same name. To renew it, run `pulumi up` once without it.

    The names are also needed when a node gets a new machine because the old one was deleted by hand, replaced with
    `--replace`, or lost. The preview stops if it can ask the cluster, and otherwise `pulumi up` stops before the new
    machine joins. To put a copy of the data back before an app starts, first scale that app to zero.

    A restore can't ask before it starts a control plane's pods. So with `addons.localPath`, it needs the name of each
    control plane that runs pods and has a new machine.
    """
    reboot: Text | None = None
    """Any new value, such as today's date, reboots the machines once, in turn, drained. It is no schedule."""
    reboot_window: TypedWindow | None = None
    """When nodes reboot by themselves if an update needs it, such as `Sun 03:00-05:00 UTC`.

    Write the days as `Sun`, `Sat,Sun`, `Mon-Fri` or `daily`. The zone is `UTC`, or a place such as `Europe/Berlin`.

    A node asks for a reboot when it has the file `/run/reboot-required`. In the window, a control plane drains one such
    node, lets it reboot, waits until it is healthy, and goes on to the next. A reboot that has begun may end after the
    window. A joined stack's nodes use the parent's window, once you have run `pulumi up` in that stack.

    - If a drain can't finish, the node goes back to work, and is tried again after an hour.
    - A node that you have cordoned, or that would not come back from a reboot, is left alone.
    - No control plane reboots while another member of etcd is unhealthy.
    - If a node doesn't come back, no other reboots until it is back or has left the file.
    - `pulumi up` and a reboot wait for each other, as both take the Lease `kube-system/keelyard-maintenance`. After a
      run that failed, the Lease is free again in 5 minutes.
    """
    powered_off: Switch = False
    """Shuts the whole cluster down, in a safe order. Removing it starts the cluster. No other edit may be beside it.

    With backups, a snapshot of etcd comes first. Then the nodes are cordoned, and the pods that have a controller are
    deleted, lowest priority first, whatever their budgets say. Each priority gets `drainTimeout`. The other pods get
    30 s as their node stops, and start with it again. Workers stop before control planes, and gateways last.

    Hetzner bills stopped servers in full. Existing hosts are shut down too, and you must switch them on again. A
    machine that starts meanwhile stays cordoned, and the next `pulumi up` stops it. A joined stack can't have this.

    The run that starts the cluster may make other edits, but can't remove or rebuild a node.
    """
    resize: Switch = False
    """Restarts machines that differ from their pool's size or other hardware, in turn and drained, to change them.

    It covers the gateway too, and a machine that you resized by hand. If the cloud refuses, as when a type is sold out,
    the machine is started as it was and the run stops.

    A disk can't shrink. On Hetzner the disk grows with the type, so you can't go back to a type with a smaller one.
    cloud-init grows the root file system as the machine starts. A server can't change between x86 and ARM.

    Pulumi shows no diff on the machine, because Keelyard asks the cloud's API itself. Pulumi's providers would cut the
    power, and the one for Proxmox would detach disks that it doesn't know.
    """
    rebuild: Map[NodeName, Annotated[Text, AfterValidator(_rebuild_token)]] = {}
    """Any new value for a node or the gateway, such as today's date, drains it and recreates its machine.

    A run can rebuild one machine, and can't also restore. You can't rebuild a lone control plane or an existing host.
    Once the node has left the cluster, the rebuild can't be undone: if that run fails, the next one finishes it.
    Afterwards you may remove the setting. Going back to an earlier value rebuilds nothing.
    """
    bridge_etcd: Switch = False
    """Raises etcd now to the patch that the next Kubernetes minor needs. An upgrade in place does that by itself."""
    security_updates: Annotated[Switch, NOT_PREPARED] = True
    """Installs the distribution's security updates daily."""


# The clients know AWS's own (minio-go: GetRegionFromURL in pkg/s3utils/utils.go).
_REGION_IN_HOST = (
    r"([-\w]+)\.your-objectstorage\.com",
    r"s3\.([-\w]+)\.scw\.cloud",
    r"s3\.([-\w]+)\.io\.cloud\.ovh\.(?:net|us)",
)


class S3(Block):
    endpoint: Url
    """Such as `https://fsn1.your-objectstorage.com`."""
    bucket: Annotated[str, like(r"[a-z0-9][-a-z0-9.]{1,62}", "a bucket's name", lower=True)]
    """Snapshots go in a folder named after the cluster."""
    region: Text | None = None
    """Only if the service needs one. The endpoint gives it for AWS, Hetzner, OVHcloud and Scaleway."""
    access_key: Secret
    """As a secret."""
    secret_key: Secret
    """As a secret."""
    ca_certificate: Certificates | None = None
    """The service's CA, if it is private."""

    @property
    def known_region(self) -> str | None:
        """Without one, restic makes a bucket in us-east-1, and Hetzner answers `LocationConstraintConflict`."""
        host = urlsplit(self.endpoint).hostname or ""
        named = (found[1] for pattern in _REGION_IN_HOST if (found := re.fullmatch(pattern, host)))
        return self.region or next(named, None)


def _long_enough(password: SecretStr) -> SecretStr:
    if (length := len(password.get_secret_value())) < 16:
        found = f"has {length} characters, and it guards the cluster's keys"
        raise ValueError(f"{found}. Use 16 or more, as from `openssl rand -hex 16`")
    return password


def _web_address(address: SecretStr) -> SecretStr:
    """Names no part of it, as all of it is the secret. It goes between quotes in curl's settings."""
    if not re.fullmatch(r"(?i:https?)://[^/?#]+.*", typed := address.get_secret_value()):
        raise ValueError("is not an http or https address. Give the whole one that your service shows")
    if not re.fullmatch(r"[!#-\[\]-~]+", typed):
        raise ValueError("has a space, a quote, a backslash or a letter outside ASCII. Write it with %, as in %20")
    return address


class VolumeBackups(Block):
    every: Period = Field(24 * 3600, json_schema_extra={"default": "24h"})
    """The time between backups, with its unit, such as `6h`."""
    keep: Annotated[int, between(1, 1000)] = 14
    """How many are kept. As many again are kept of those that you take by hand, and of those that a move takes.

    A volume that can't be read keeps its last copy. One that was deleted is gone once its last backup is.
    """


class Backup(Block):
    enabled: Switch = True
    """Scheduled, encrypted etcd snapshots on each control plane.

    After each backup, a control plane copies its snapshots to two workers, or to the one that there is. With no worker,
    the control planes hold each other's. These holders keep the copies in `/var/lib/keelyard/held`, and delete what the
    control plane has deleted.

    - A holder leaves 16% of its disk free, or 10 GiB if that is less. If it is full or down, the backup still succeeds,
      and the holder catches up later. If it leaves, another worker gets the copies in the same run.
    - A control plane that leaves or is replaced has its snapshots moved to one that stays. If that fails and there is
      no bucket, the run stops before it deletes the machine that has them.
    - The copies travel by SSH, to the holder's own address, port and login user. A holder gets none if that user's
      `authorized_keys` is a link, or is in a read-only folder.

    A Node's label `keelyard/backup` tells only how its last backup ended.
    """
    every: Period = Field(6 * 3600, json_schema_extra={"default": "6h"})
    """The time between snapshots, with its unit, such as `30m`."""
    keep: Annotated[int, between(1, 10_000)] = 28
    """How many snapshots each control plane keeps.

    It keeps as many again of those that you take by hand, and of those that an upgrade takes. It deletes a snapshot
    that another control plane handed over once it has this many newer ones of that kind. In the bucket, each node
    deletes only its own snapshots, so those of a node that has left stay there.
    """
    heartbeat: Annotated[Secret, AfterValidator(_web_address)] | None = None
    """As a secret: a URL that a control plane fetches after each good backup, so that a service can notice silence.

    A control plane stays silent while its own last snapshot has failed or is overdue, and while the backup of volumes
    is not in order. With several control planes, the service hears from any that has succeeded.
    """
    s3: S3 | None = None
    """Also sends them to a bucket."""
    volumes: VolumeBackups | None = None
    """Backs up each claim's data, and the objects of all namespaces, to that bucket."""
    password: Annotated[Secret, AfterValidator(_long_enough)] | None = None
    """As a secret; `s3` needs it. It encrypts the state's copy in the bucket. A new one also acts as `rotation`."""
    rotation: Counter = 0
    """Any new number puts later backups under new keys. Older ones still restore."""


class Restore(Block):
    snapshot: Annotated[str, like(f"latest|{SNAPSHOT_NAME}", _A_SNAPSHOT, lower=True)] | None = None
    """Takes the cluster back to this snapshot, once. `latest` is the newest when the restore begins."""
    volumes: Annotated[str, like(r"latest|volumes-\d{8}-\d{6}", _A_BACKUP, lower=True)] | None = None
    """Brings namespaces back from this backup, once, with their data. `latest` is the newest that has their volumes.

    A claim that is missing, or whose node has gone, gets a new volume with the backup's data. One that has data keeps
    it, unless `maintenance.allowDataLoss` names it or its node. Its pods are then deleted, and its old volume stays as
    one that nothing claims. Objects that are missing are made, and none that exists is changed.

    Each new volume comes from the claim's storage class, so that must be there before this run's apps are. A class
    without a provisioner needs an empty PersistentVolume for each claim. Objects lose their owners, and Services get
    new addresses. Nothing outside the namespaces comes back, such as a CRD or a ClusterRole.
    """
    namespaces: Many[Namespace] = ()
    """Those that `volumes` brings back. By default, all that have volumes in that backup."""


class _OnEverySite(Block):
    local_path: Switch = False
    """Volumes on the nodes' own disks."""
    metrics_server: Switch = False
    """`kubectl top` and the metrics that autoscalers need."""
    crd_mirror: Url = "https://raw.githubusercontent.com"
    """Where the CRDs of Gateway API and MetalLB come from: GitHub, or a mirror with the same paths.

    `pulumi up` checks them against pinned digests, and keeps them in `~/.cache/keelyard/crds`. Keelyard never deletes a
    CRD, as that would delete all its objects.
    """


class Addons(AddonFields, _OnEverySite):
    pass
