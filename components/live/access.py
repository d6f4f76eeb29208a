"""Holds what the last `up` left for those who look: the logins, and what they should find."""

import json
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ..config.kubernetes import DNS_DOMAIN
from ..ssh.client import SshHost
from ..ssh.shell import Shell
from .applied import Applied
from .keys import Key, Progress
from .membership import lists
from .membership.api import ApiOverSsh
from .watching import WatchersApi, WatchersShell


def also_trusting(authority: str, kubeconfig: str) -> str:
    document = json.loads(kubeconfig)
    cluster = document["clusters"][0]["cluster"]
    trusted = b64decode(cluster["certificate-authority-data"]).decode()
    if authority not in trusted:
        cluster["certificate-authority-data"] = b64encode((trusted + authority).encode()).decode()
    return json.dumps(document, indent=2) + "\n"


@dataclass(frozen=True)
class Access:
    """The state keeps this as JSON, so fields are only ever added, with a default."""

    name: str
    version: str
    runtime: str
    cri_socket: str
    url: str
    operator: str
    kubeconfig: str  # the admin's. A joined stack has none
    keys: Sequence[str]
    logins: Mapping[str, Sequence[str]]  # by alias: the user, the Host block, the known host, and the jump's alias
    control_planes: Sequence[str]
    workers: Sequence[str]
    others: Sequence[str]  # machines that are no nodes
    parents: Sequence[str]  # in a joined stack, the control planes that reach the API
    dns_address: str
    ingress_address: str
    backup_seconds: int  # 0 if none are scheduled
    cni: str = "flannel"
    enforces_policies: bool = False
    ingress_controller: str = ""  # empty in a joined stack
    dns_domain: str = DNS_DOMAIN
    reboot_window: str = ""
    links: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of each node with a tunnel: its site and address
    hubs: Sequence[str] = ()  # where those lead. A joined stack has none of its own
    users: Mapping[str, str] = field(default_factory=dict, repr=False)  # their kubeconfigs
    holders: Sequence[str] = ()  # the workers that hold copies of snapshots
    volume_backup_seconds: int = 0  # 0 if volumes are not backed up
    has_bucket: bool | None = None  # None if an earlier release has saved this
    domains: Sequence[str] = ()  # for which a balancer ends TLS
    ingress_nodes: Sequence[str] = ()  # without `ingress_address`, the addresses of some nodes that serve ingress
    watcher_key: str = field(default="", repr=False)
    talos: Mapping[str, str] = field(default_factory=dict)  # the addresses of the nodes that run Talos, and have no SSH
    talos_authority: Sequence[str] = field(default=(), repr=False)  # the certificate and the key of Talos' CA
    autoscales: bool = False
    generations: Mapping[str, int] = field(default_factory=dict)  # of each key that has been replaced
    key_dates: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of each generation. Empty if not known
    earlier_authority: str = ""  # the cluster's CA before the newest
    spare_keys: Sequence[str] = field(default=(), repr=False)  # the SSH keys of the last rotation
    spare_hosts: Mapping[str, str] = field(default_factory=dict)  # by alias, the known hosts of the same
    # These are not kept, as they are in the state already.
    apps: Sequence[Sequence[str]] = ()  # the kind, namespace and name of each object of apps.manifests
    charts: Sequence[Sequence[str]] = ()  # the namespace and name of each release
    objects: Sequence[Applied] = field(default=(), repr=False)
    is_powered_off: bool = False  # or is meant to be
    behind: Sequence[str] = ()  # the workers that the last run skipped
    leaving: Sequence[str] = ()  # the nodes that have left the file, and that a run has yet to remove
    runs: Sequence[str] | None = None  # the names of the state's runs. None if its age can't be told from them
    hcloud: Mapping[str, str] = field(default_factory=dict, repr=False)  # the settings of that provider
    rotated: Mapping[str, int] = field(default_factory=dict)  # by key, the `Progress` that has reached every machine
    # A watcher has none of the credentials above but a key of its own, with which it can only ask fixed questions.
    is_watcher: bool = False
    expiries: Mapping[str, float] = field(default_factory=dict)  # when each person's certificate ends

    @classmethod
    def read(cls, kept: str, objects: Sequence[Applied] = ()) -> "Access":
        record = json.loads(kept)
        return cls(**{key: value for key, value in record.items() if key in cls.__dataclass_fields__}, objects=objects)

    def having(self, rotated: Mapping[str, int]) -> "Access":
        """Adds the old keys that some machine may still use. The saved logins are those of the run's end."""
        access = replace(self, rotated=rotated)
        if access.is_rotating(Key.CA):
            trusting = partial(also_trusting, self.earlier_authority)
            users = {name: trusting(kubeconfig) for name, kubeconfig in self.users.items()}
            admin = self.kubeconfig and trusting(self.kubeconfig)
            access = replace(access, operator=trusting(self.operator), kubeconfig=admin, users=users)
        if access.is_rotating(Key.SSH):
            logins = {
                alias: [user, block, known + self.spare_hosts.get(alias, ""), jump]
                for alias, (user, block, known, jump) in self.logins.items()
            }
            access = replace(access, keys=sorted({*self.keys, *self.spare_keys}), logins=logins)
        return access

    def is_rotating(self, key: Key) -> bool:
        return Progress(self.rotated.get(key, 0)).oldest < self.generations.get(key, 0)

    @property
    def nodes(self) -> list[str]:
        """Those with SSH."""
        return [*self.control_planes, *self.workers]

    @property
    def members(self) -> list[str]:
        return [*self.nodes, *self.talos]

    @property
    def machines(self) -> list[str]:
        return [*self.nodes, *self.others]

    def host(self, alias: str) -> SshHost:
        user, _, _, jump = self.logins[alias]
        hops = [self.logins[name] for name in (jump, alias) if name]
        config, known_hosts = "".join(hop[1] for hop in hops), "".join(hop[2] for hop in hops)
        return SshHost(alias, user, config, known_hosts, tuple(self.keys), "".join(hops[0][1:3]) if jump else "")

    def basics(self, alias: str) -> dict[str, Any]:
        """Returns what a script needs to know of the machine that it runs on."""
        data = {"RUNTIME": self.runtime, "CRI_SOCKET": self.cri_socket, "VERSION": self.version}
        return {**data, "NODE": alias, "CONTROL_PLANE": alias in self.control_planes}

    def for_curl(self) -> dict[str, Any]:
        """Returns the operator's kubeconfig as PEM."""
        return {} if self.is_watcher else lists.for_curl(self.operator)

    def shell(self, patience: float) -> Shell:
        """Returns what runs the scripts that only look."""
        return (WatchersShell if self.is_watcher else Shell)("look", patience=patience)

    def api(self, shell: Shell) -> ApiOverSsh:
        hosts = [self.host(alias) for alias in self.parents or self.control_planes]
        if self.is_watcher:
            return WatchersApi(self.url, hosts, shell, {})
        return ApiOverSsh(self.url, hosts, shell, {"OPERATOR": self.operator})
