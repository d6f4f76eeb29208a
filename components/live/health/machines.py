"""What SSH can see of one machine."""

import datetime as dt
from base64 import b64decode
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cryptography import x509

from ...ssh import client, script
from ..access import Access

DEFAULT_QUOTA = 2 << 30  # etcd's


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
    has_lost_rules: bool = False  # of its packet filter
    silent_peers: Sequence[str] = ()  # the public hosts to which its tunnel is down
    failing: Mapping[str, str] = field(default_factory=dict)  # the last lines of each unhealthy component
    certificates: Mapping[str, dt.datetime] = field(default_factory=dict)  # when each expires
    links: Mapping[str, tuple[int, str]] = field(default_factory=dict)  # by peer: its handshake's age, and from where
    etcd_quota: int = DEFAULT_QUOTA
    last_backup: str = ""
    backup_error: str = ""
    copy_error: str = ""  # why its newest snapshot is on no other machine. Never set with a bucket
    failover_error: str = ""
    backup_age: int | None = None  # in seconds. Before the first backup, since they were scheduled


def _expiry(encoded: str) -> dt.datetime:
    try:
        return x509.load_pem_x509_certificate(b64decode(encoded)).not_valid_after_utc
    except ValueError:  # a file that holds no certificate serves no better than one that has expired
        return dt.datetime.fromtimestamp(0, dt.UTC)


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
        has_lost_rules="no-rules" in has,
        silent_peers=tuple(rows["silent-peer"]),
        failing={name: lines.strip().replace("\t", "\n") for name, lines in rows["failing"].items()},
        certificates={path: _expiry(encoded) for path, encoded in rows["certificate"].items()},
        links={peer: (int(said.split()[0]), said.split()[1]) for peer, said in rows["link"].items()},
        etcd_quota=int(has["quota"]) if has.get("quota", "").isdigit() and int(has["quota"]) else DEFAULT_QUOTA,
        last_backup=has.get("last-backup", ""),
        backup_error=has.get("backup-error", ""),
        copy_error=has.get("copy-error", ""),
        failover_error=has.get("failover-error", ""),
        backup_age=int(has["backup-age"]) if "backup-age" in has else None,
    )


async def look_at(access: Access, alias: str) -> Facts:
    """It tries again briefly, as a jump host drops some of many logins at once."""
    hosts, text = (
        [access.host(alias)],
        script.render(["live/health/scripts/look.sh"], {**access.basics(alias), "STEP": "look"}),
    )
    _, said = await client.run_as_root(hosts, "timeout 30 bash -s", text, print, patience=2, advice="", shared=True)
    return read(said)
