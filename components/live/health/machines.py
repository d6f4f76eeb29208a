"""Looks at one machine over SSH, and says what is wrong with it."""

import datetime as dt
from base64 import b64decode
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePosixPath
from typing import NamedTuple

from cryptography import x509

from ...config.addresses import TUNNEL_PORT
from ...ssh.script import shared
from ..access import Access
from ..membership.picture import Unknown
from .finding import ABOVE, REPAIR, REPLACE, UP_IF_FAILED, Finding, Fix, span

DEFAULT_QUOTA = 2 << 30  # etcd's
BACKUP_SLACK = 1200  # seconds, for the backup itself. One that takes longer hangs
_FIRST_BACKUP = 600  # the most seconds until the timer first fires, as in upkeep-control-plane.sh
LOOK = (*shared("next-boot", "in-effect"), "live/health/scripts/look.sh")


class Space(NamedTuple):
    """A file system, as `stat -f` tells of it."""

    blocks: int
    free_blocks: int
    available_blocks: int  # without those that are kept for root
    block_size: int
    inodes: int
    free_inodes: int


@dataclass(frozen=True)
class Facts:
    is_member: bool = True
    is_busy: bool = False  # a step is at work on it
    was_cut_short: bool = False  # a step left its control plane half changed, or retired
    needs_reboot: bool = False
    units: Mapping[str, str] = field(default_factory=dict)  # those that are stopped or disabled
    files: Mapping[str, str] = field(default_factory=dict)  # those that are missing or changed
    flags: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by manifest, those added or changed by hand
    sysctls: Mapping[str, str] = field(default_factory=dict)  # the right value of each that has another
    faults: Sequence[str] = ()  # of the host's own settings. Each says what was found, and then what to do
    has_lost_rules: bool = False  # of its packet filter
    silent_peers: Sequence[str] = ()  # the public hosts to which its tunnel is down
    failing: Mapping[str, str] = field(default_factory=dict)  # the last lines of each unhealthy component
    certificates: Mapping[str, dt.datetime] = field(default_factory=dict)  # when each expires
    time: dt.datetime = field(default_factory=partial(dt.datetime.now, dt.UTC))  # by its own clock
    links: Mapping[str, tuple[int, str]] = field(default_factory=dict)  # by peer: its handshake's age, and from where
    etcd_quota: int = DEFAULT_QUOTA
    last_backup: str = ""
    backup_error: str = ""
    copy_error: str = ""  # why its newest snapshot is on no other machine. Never set with a bucket
    failover_error: str = ""
    backup_age: int | None = None  # in seconds. Before the first backup, since they were scheduled
    backup_at_work: int = 0  # for how many seconds
    is_in_bucket: bool = False  # its last good backup went there too
    heartbeat_error: str = ""
    disks: Mapping[str, Space] = field(default_factory=dict)  # by a folder on each
    volumes: Mapping[str, Space] = field(default_factory=dict)  # by name, those that its pods have mounted
    has_updates_off: bool = False
    updates_age: int | None = None  # in seconds, since the last good run of its updates, or since they were set up
    held_updates: Sequence[str] = ()  # the packages that that run could not update


def _expiry(encoded: str) -> dt.datetime:
    try:
        return x509.load_der_x509_certificate(b64decode(encoded)).not_valid_after_utc
    except ValueError:  # a file that holds no certificate serves no better than one that has expired
        return dt.datetime.fromtimestamp(0, dt.UTC)


def _spaces(rows: Mapping[str, str]) -> dict[str, Space]:
    figures = {name: said.split() for name, said in rows.items()}
    return {name: Space(*map(int, six)) for name, six in figures.items() if len(six) == 6 and "".join(six).isdigit()}


def read(text: str) -> Facts:
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for line in text.splitlines():
        kind, key, value, *_ = [*line.split("\t", 2), "", ""]
        rows[kind][key] = value
    has = rows["has"]
    return Facts(
        is_member="member" in has,
        is_busy="lock" in has,
        was_cut_short="rollback" in has or "retired" in has,
        needs_reboot="reboot-required" in has,
        units=rows["unit"],
        files=rows["file"],
        flags={path: names.split() for path, names in rows["flags"].items()},
        sysctls=rows["sysctl"],
        faults=tuple(rows["fault"]),
        has_lost_rules="no-rules" in has,
        silent_peers=tuple(rows["silent-peer"]),
        failing={name: lines.strip().replace("\t", "\n") for name, lines in rows["failing"].items()},
        certificates={path: _expiry(encoded) for path, encoded in rows["certificate"].items()},
        time=dt.datetime.fromtimestamp(int(has["time"]), dt.UTC) if "time" in has else dt.datetime.now(dt.UTC),
        links={peer: (int(said.split()[0]), said.split()[1]) for peer, said in rows["link"].items()},
        etcd_quota=int(has["quota"]) if has.get("quota", "").isdigit() and int(has["quota"]) else DEFAULT_QUOTA,
        last_backup=has.get("last-backup", ""),
        backup_error=has.get("backup-error", ""),
        copy_error=has.get("copy-error", ""),
        failover_error=has.get("failover-error", ""),
        backup_age=int(has["backup-age"]) if "backup-age" in has else None,
        backup_at_work=int(has.get("backup-at-work", 0)),
        is_in_bucket="in-bucket" in has,
        heartbeat_error=has.get("heartbeat-error", ""),
        disks=_spaces(rows["disk"]),
        volumes=_spaces(rows["volume"]),
        has_updates_off="updates-off" in has,
        updates_age=int(has["updates-age"]) if "updates-age" in has else None,
        held_updates=has.get("kept-back", "").split(),
    )


async def look_at(access: Access, alias: str) -> Facts:
    shell = access.shell(patience=2)  # a jump host drops some of many logins at once
    data = {**access.basics(alias), "STEP": shell.step}
    # The first control plane's connection also carries the calls to the API.
    host = replace(access.host(alias), carries_secrets=alias in access.control_planes[:1])
    said = await shell.look(host, LOOK[-1], data, "timeout 30 bash -s", libraries=LOOK[:-1])
    return read(said)


_COPIES = "/var/lib/keelyard/applied/files"
_SETTINGS = {
    "kube-apiserver": "apiServer",
    "kube-controller-manager": "controllerManager",
    "kube-scheduler": "scheduler",
    "etcd": "etcd",
}
# After a change by hand, the old one could lose data: it may name an older etcd or data folder, or lack a newer key.
_NEVER_PUT_BACK = ("/etc/kubernetes/manifests/etcd.yaml", "/etc/kubernetes/pki/", "/etc/kubernetes/keelyard/api/enc")
_RENEWAL_IS_LATE = dt.timedelta(days=30)  # a kubelet renews with at least 36 days left, and a control plane with 90


def _file(name: str, facts: Facts, path: str) -> Finding:
    fix = Fix("put back", path)
    if facts.files[path] == "missing":
        return Finding(name, f"{path} is missing.", REPAIR, fix)
    found, remedy = f"{path} was changed by hand.", REPAIR
    is_risky = path.startswith(_NEVER_PUT_BACK)
    if is_risky:
        remedy = f"If that was a mistake, run `keelyard ssh {name} sudo cp {_COPIES}{path} {path}`."
    if flags := facts.flags.get(path):
        component = PurePosixPath(path).stem
        found = f"{component} was given {', '.join(f'--{flag}' for flag in flags)} by hand, which an edit would drop."
        keep = f"To keep it, put it in kubernetes.{_SETTINGS[component]}.extraArgs and run `pulumi up`."
        remedy = f"{keep} {remedy if is_risky else 'To drop it, run `keelyard repair`.'}"
    return Finding(name, found, remedy, None if is_risky else fix)


def _drift(name: str, facts: Facts) -> Iterator[Finding]:
    yield from (_file(name, facts, path) for path in facts.files)
    for key, value in facts.sysctls.items():
        yield Finding(name, f"The sysctl {key} is no longer {value}.", fix=Fix("set", f"{key}={value}"))
    for unit, state in facts.units.items():
        yield Finding(name, f"{unit} {state}.", fix=Fix("start", unit))
    if facts.has_lost_rules:
        yield Finding(name, "Its packet filter has lost its rules.", fix=Fix("restart", "keelyard-rules.service"))


def _certificates(name: str, facts: Facts) -> Iterator[Finding]:
    path = min(facts.certificates, key=facts.certificates.__getitem__, default="")
    if path and (left := facts.certificates[path] - facts.time) < _RENEWAL_IS_LATE:
        when = f"expires in {span(left.total_seconds())}" if left.total_seconds() > 0 else "is no longer valid"
        remedy = f"Run `keelyard ssh {name} sudo /var/lib/keelyard/bin/renew-certificates`."
        if "/kubelet/" in path:
            remedy = f"Run `keelyard logs {name}` to see why the kubelet has not renewed it, or rebuild the node."
        elif path.endswith("/kubelet.conf"):
            remedy = (
                "The kubelet won't start after that. In that file, set client-certificate and client-key to "
                "/var/lib/kubelet/pki/kubelet-client-current.pem, which it renews, and remove their -data keys."
            )
        yield Finding(name, f"{path} {when}.", remedy, topic=path)


def _lateness(access: Access, facts: Facts) -> str:
    """Says in a sentence that a backup is overdue, or says nothing."""
    every, age = access.backup_seconds, facts.backup_age
    if not every or not age:
        return ""
    if not facts.last_backup and age > min(every, _FIRST_BACKUP) + BACKUP_SLACK:
        return f"It has never taken a backup, though they were scheduled {span(age)} ago."
    return (
        f"It has taken no backup for {span(age)}, and should every {span(every)}." if age > every + BACKUP_SLACK else ""
    )


def _backups(access: Access, name: str, facts: Facts) -> Iterator[Finding]:
    again = f"`keelyard backup now {name}`."
    if facts.backup_error:
        yield Finding(name, "Its last backup failed.", f"Fix what it said, and run {again}", quoted=facts.backup_error)
    elif found := _lateness(access, facts):
        yield Finding(name, found, f"Run {again}")
    if facts.backup_at_work > BACKUP_SLACK:
        remedy = f"It is stopped after an hour. `keelyard ssh {name} ps -ef` shows what it waits for."
        yield Finding(name, f"A backup has been at work for {span(facts.backup_at_work)}.", remedy)
    if facts.heartbeat_error:
        remedy = f"Check that setting, and that the node reaches the service. Then run {again}"
        yield Finding(name, "It could not fetch backup.heartbeat.", remedy, quoted=facts.heartbeat_error)
    if not facts.copy_error or facts.backup_error:
        return
    if access.nodes != [name]:
        remedy = f"Check that the machines that hold its copies run, and that it reaches their SSH. Then run {again}"
        yield Finding(name, "Its newest snapshot has no copy on another machine.", remedy, quoted=facts.copy_error)
    elif not access.parents:
        found = "It is the only machine, so its snapshots would be lost with it."
        yield Finding(name, found, "Add a bucket (docs/backups.md#add-a-bucket).", is_wrong=False)


def of_machine(access: Access, name: str, facts: Facts | Unknown) -> Iterator[Finding]:
    finding = partial(Finding, name)
    if isinstance(facts, Unknown):
        remedy = f"If it is off, start it. If it is gone for good, {REPLACE}."
        yield finding("SSH can't look at it.", remedy, quoted=facts.reason.removeprefix(f"{name}: "))
    elif facts.is_busy:
        found = "A step is at work on it, so its files and services were not checked."
        yield finding(found, "Look again later.", is_wrong=False)
        yield from _certificates(name, facts)
        yield from _backups(access, name, facts)
    elif facts.was_cut_short or not (facts.is_member or name in access.others):
        yield finding("A run has not finished with it.", f"{UP_IF_FAILED} If not, {REPLACE}.")
    else:
        drift = list(_drift(name, facts))
        yield from drift
        for fault in facts.faults:
            found, _, remedy = fault.partition(". ")
            yield finding(f"{found}.", remedy)
        for component, lines in facts.failing.items():
            remedy = ABOVE if drift else f"Run `keelyard logs {name}`."
            yield finding(f"{component} is not healthy.", remedy, quoted=lines)
        yield from _certificates(name, facts)
        yield from _backups(access, name, facts)
        if facts.silent_peers:
            remedy = f"Check that the other host runs, and that UDP port {TUNNEL_PORT} passes between them."
            yield finding(f"Its tunnel to {', '.join(facts.silent_peers)} gets no answer.", remedy)
        if facts.failover_error:
            remedy = "Check hetzner.failoverToken, and that Hetzner's API answers."
            yield finding("It could not take over from the other gateway.", remedy, quoted=facts.failover_error)
        if facts.needs_reboot:
            remedy = "Set maintenance.reboot to a new value, and run `pulumi up`."
            is_lone = [*access.control_planes, *access.parents] == [name]
            if access.reboot_window and name in access.nodes and not is_lone:
                remedy = f"It gets one in the window, {access.reboot_window}."
            yield finding("An update waits for a reboot.", remedy, is_wrong=False)
