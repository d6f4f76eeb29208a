"""What a watcher knows: its key, and what the last run has made, with no other secret.

The file that `keelyard watcher` prints has both. The control planes keep the second up to date, so the file outlasts
upgrades and new nodes.
"""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Self

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from pydantic import BaseModel, Field, ValidationError, model_validator

from ...failure import Failure
from ...live.access import Access
from ...live.applied import Applied
from ...live.health import certificates
from ...live.membership.api import or_unknown
from ...live.membership.picture import Unknown
from ...live.watching import RELAY, WatchersShell, is_gateway
from ...poll import now
from ...ssh.client import NOT_PINNED, OWN_CONFIG, REFUSED, host_block

EXPECTED = "expected"  # the question
_SECONDS = 7
# These go into ssh's settings, where a control plane's answer must not be able to put a command.
_Word = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class Login(BaseModel):
    user: _Word
    address: _Word
    port: int
    known_host: str
    gateway: _Word | None = None

    @classmethod
    def of(cls, access: Access, alias: str) -> Self:
        """A host behind a jump host of the user's own is dialled directly."""
        user, block, known_host, jump = access.logins[alias]
        options = dict(re.findall(r"^ +(\w+) (\S+)$", block, re.MULTILINE))
        gateway = jump if is_gateway(access.name, jump) else None
        return cls(user=user, address=options["HostName"], port=options["Port"], known_host=known_host, gateway=gateway)


class Expected(BaseModel):
    """The fields of `Access` that a watcher gets. A new one stays out until it is named here."""

    name: _Word
    version: Annotated[str, Field(pattern=r"^\d+\.\d+\.\d+$")]
    runtime: str
    cri_socket: str
    url: str
    control_planes: Sequence[str]
    workers: Sequence[str]
    others: Sequence[str]
    dns_address: str
    ingress_address: str
    ingress_nodes: Sequence[str]
    ingress_controller: str
    domains: Sequence[str]
    enforces_policies: bool
    backup_seconds: int
    volume_backup_seconds: int
    has_bucket: bool | None
    reboot_window: str
    links: Mapping[str, tuple[str, str]]
    hubs: Sequence[str]
    apps: Sequence[tuple[str, str, str]]
    charts: Sequence[tuple[str, str]]
    key_dates: Mapping[str, Sequence[str]] = {}  # a watcher's file may be from before these
    rotated: Mapping[str, int] = {}
    talos: Mapping[str, str] = {}
    autoscales: bool = False
    # These differ from the fields of that name.
    logins: Mapping[_Word, Login]
    objects: Sequence[Applied]
    expiries: Mapping[str, float]

    @classmethod
    def of(cls, access: Access) -> Self:
        logins = {alias: Login.of(access, alias) for alias in access.machines}
        gateways = {login.gateway: Login.of(access, login.gateway) for login in logins.values() if login.gateway}
        own = {
            "logins": logins | gateways,
            "objects": [one for one in access.objects if one.kind != "Secret"],
            "expiries": certificates.expiries(access),
        }
        return cls.model_validate({name: getattr(access, name) for name in cls.model_fields} | own)

    @model_validator(mode="after")
    def _has_every_login(self) -> Self:
        gateways = (login.gateway for login in self.logins.values() if login.gateway)
        if not self.control_planes or {*self.control_planes, *self.workers, *self.others, *gateways} - {*self.logins}:
            raise ValueError("a machine has no login")
        return self

    def _as_kept(self, alias: str) -> list[str]:
        """Returns an entry of `Access.logins`. It has the gateway's block within it, and names no jump."""
        login = self.logins[alias]
        relay = [f"ProxyCommand ssh -F {OWN_CONFIG} {login.gateway} {RELAY}{alias}"] if login.gateway else []
        block, known_hosts = host_block(alias, login.address, login.user, login.port, "", *relay), login.known_host
        if login.gateway:
            hop = self.logins[login.gateway]
            block += host_block(login.gateway, hop.address, hop.user, hop.port, "")
            known_hosts += hop.known_host
        return [login.user, block, known_hosts, ""]

    def access(self, key: str) -> Access:
        fields = {**dict(self), "logins": {alias: self._as_kept(alias) for alias in self.logins}}
        return Access(**fields, operator="", kubeconfig="", keys=[key], parents=[], is_watcher=True)


class _File(BaseModel):
    key: str
    cluster: Expected


def printed(access: Access) -> str:
    """Leaves out the objects, which are long, and of no use without a control plane that tells the current ones."""
    return _File(key=access.watcher_key, cluster=Expected.of(replace(access, objects=()))).model_dump_json(indent=1)


def read(path: str) -> Access:
    try:
        file = _File.model_validate_json(Path(path).read_bytes())
        serialization.load_ssh_private_key(file.key.encode(), None)
    except OSError as error:
        raise Failure(f"--watcher: {path} can't be read: {error.strerror}.") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):  # their words might quote the key
        raise Failure(f"--watcher: {path} is no watcher's credential. `keelyard watcher` prints one.") from None
    return file.cluster.access(file.key)


async def _ask(access: Access, name: str) -> Access:
    shell = WatchersShell("look", patience=0, shared=False)  # ssh hides a gateway's refusal while it shares
    _, said = await shell.ask([access.host(name)], EXPECTED)
    try:
        return Expected.model_validate_json(said).access(access.keys[0])
    except ValidationError:
        raise Failure(f"{name} describes the cluster in a form that this release of Keelyard can't read.") from None


async def current(access: Access) -> Access | Unknown:
    """Asks the control planes what to expect. If none says, it returns `access`, which serves to tell what is down.

    It gives up if they turn the key away. More logins would only have sshd shut this address out.
    It also does if none shows the host key that the file has.
    """
    deadline, reasons = now() + _SECONDS, []
    tries = [asyncio.ensure_future(or_unknown(deadline, _ask(access, name))) for name in access.control_planes]
    try:
        for attempt in asyncio.as_completed(tries):
            if isinstance(answer := await attempt, Access):
                return answer
            reasons.append(answer.reason)
    finally:
        for other in tries:
            other.cancel()
        await asyncio.gather(*tries, return_exceptions=True)
    if all(NOT_PINNED in reason for reason in reasons):
        return Unknown(reasons[0])
    return next((Unknown(reason) for reason in reasons if REFUSED in reason), access)
