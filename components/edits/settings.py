"""Names the settings that an edit changes, and says what the risky ones do."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import SecretStr

from .. import sites
from ..config import StackConfig
from ..digest import digest

_SCHEDULE = (
    r"true|yes|on|auto|always|enabled|(hour|dai|night|week|month)ly|every\b.*|@\w+|.*\*.*|\d+ ?[hdw]"
    r"|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(days?)?( \d+:.*)?"
)


def _leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from _leaves(inner, f"{path}.{key}".lstrip("."))
    else:
        yield path, digest(value.get_secret_value() if isinstance(value, SecretStr) else str(value))[:12]


def digests(config: StackConfig) -> dict[str, str]:
    """By path, of each setting that is not at its default. A short secret could be guessed from its own."""
    return dict(_leaves(config.model_dump(by_alias=True, exclude_defaults=True, warnings=False), ""))


def _risks(config: StackConfig) -> Iterator[tuple[str, object, str]]:
    """A path, whether a change there is risky, and what it does."""
    backup, ingress = config.backup, config.ingress
    yield "backup.enabled", not backup.enabled, "No more snapshots of etcd are taken on a schedule."
    yield "backup.s3.bucket", not backup.s3, "Snapshots stay on the control planes only, and are lost with them."
    for path in ("backup.s3.bucket", "backup.s3.endpoint"):
        yield (
            path,
            backup.s3,
            "A restore looks only in the bucket that is now set. Older snapshots are not moved there.",
        )
    yield "backup.password", not backup.password, "The copy of the state in the bucket is no longer kept up to date."
    yield "backup.keep", True, f"The next backup deletes all but the newest {backup.keep} of each control plane."
    yield "protect", not config.protect, "From this run on, `pulumi destroy` deletes the cluster."
    yield "allowJoin", config.allow_join, "Whoever can read this stack's secret outputs gets the cluster's keys."
    yield "ingress.controller", ingress.controller == "none", "No Ingress is served any more."
    yield "ingress.controller", ingress.controller != "none", "Ingress restarts, and open connections are cut."
    yield "ingress.virtualIp", True, "Ingress answers only at the address that is now set. Change DNS to match."
    yield "addons.localPath", not config.addons.local_path, "Local volumes can no longer be made or cleaned up."
    yield "ssh.authorizedKeys", True, "Only the keys that are now listed, and the stack's own, are let in."
    yield "maintenance.securityUpdates", not config.maintenance.security_updates, "Machines get no more updates."
    yield "maintenance.forceDrain", config.maintenance.force_drain, "Drains may pass budgets and lose local volumes."
    for name, pool in config.pools.items():
        evicts = any(taint.effect == "NoExecute" for taint in pool.taints)
        yield f"pools.{name}.taints", evicts, f"Pods that don't tolerate NoExecute are evicted from the pool {name}."
    for kind in sites.kinds():
        yield from kind.risks(config) if kind.is_used(config) else ()


def changes(config: StackConfig, before: Mapping[str, str]) -> Iterator[str]:
    now = digests(config)
    if changed := sorted(path for path in {*now, *before} if now.get(path) != before.get(path)):
        yield f"Change: {', '.join(changed)}."
    said = (text for path, risky, text in _risks(config) if risky and path in changed)
    yield from (f"Beware: {text}" for text in dict.fromkeys(said))


def no_schedule(config: StackConfig) -> Iterator[str]:
    if re.fullmatch(_SCHEDULE, token := config.maintenance.reboot or "", re.IGNORECASE):
        found = f"maintenance.reboot: {token} is not a schedule"
        yield f"{found}. Each new value reboots the machines once, in that `pulumi up`. Use a date as the value."
