"""Finds the settings that an edit changes, and says what the risky ones do."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from pydantic import SecretStr

from ..config import StackConfig, sites
from ..digest import digest

_PERSON, _CHART = r"users\.(.+)\.role$", r"apps\.charts\.([^.]+)\."  # an e-mail address has dots


def digest_of(value: Any) -> str:
    return digest(value.get_secret_value() if isinstance(value, SecretStr) else str(value))[:12]


def _leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from _leaves(inner, f"{path}.{key}".lstrip("."))
    elif any(path in kind.itemised for kind in sites.kinds()):
        yield path, " ".join(map(digest_of, value))
    else:
        yield path, digest_of(value)


def digests(config: StackConfig) -> dict[str, str]:
    """Returns, by path, a digest of each setting that is not at its default. It could give a short secret away."""
    return dict(_leaves(config.model_dump(by_alias=True, exclude_defaults=True, warnings=False), ""))


def tried(config: StackConfig, finished: Mapping[str, str], earlier: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """Adds the file's changes to the values that `earlier` runs have tried since the `finished` one."""
    now, values = digests(config), dict(earlier)
    for path in sorted({*now, *finished}):
        if now.get(path) != finished.get(path):
            values[path] = sorted({*values.get(path, ()), now.get(path, "")})
    return values


def may_have(config: StackConfig, finished: Mapping[str, str], tried: Mapping[str, list[str]]) -> dict[str, str]:
    """Returns the digests to compare the file with. A setting differs from them if any value that it had does."""
    now, before = digests(config), dict(finished)
    for path, values in tried.items():
        if others := {finished.get(path, ""), *values} - {now.get(path, "")}:
            before[path] = "\n".join(sorted(others - {""}))
    return {path: value for path, value in before.items() if value or finished.get(path) == ""}


def _risks(config: StackConfig, before: Collection[str]) -> Iterator[tuple[str, object, str]]:
    """Yields the risky changes: their settings, whether a change there is risky now, and what it does."""
    backup, ingress, kubernetes, maintenance = config.backup, config.ingress, config.kubernetes, config.maintenance
    yield from [
        ("backup.enabled", not backup.enabled, "No more snapshots of etcd are taken on a schedule."),
        ("backup.s3.bucket", not backup.s3, "Snapshots stay on the cluster's own machines, and are lost with them."),
        ("backup.s3.bucket backup.s3.endpoint", backup.s3 and "backup.s3.bucket" in before,
            "Snapshots in the old bucket are not moved, and no restore finds them."),
        ("backup.password", not backup.password, "The copy of the state in the bucket is no longer kept up to date."),
        ("backup.keep", True, f"Each control plane keeps its newest {backup.keep} snapshots, and deletes the rest."),
        ("backup.volumes backup.volumes.every backup.volumes.keep", not backup.volumes,
            "Volumes are no longer backed up. Their backups stay in the bucket."),
        ("protect", not config.protect, "From this run on, `pulumi destroy` deletes the cluster."),
        ("allowJoin", config.allow_join, "Whoever can read this stack's secret outputs gets the cluster's keys."),
        ("ingress.controller", ingress.controller == "none", "No Ingress is served any more."),
        ("ingress.controller ingress.timeout ingress.gatewayApi ingress.defaultCertificate.certificate",
            ingress.controller != "none", "Ingress restarts, one node at a time, and open connections are cut."),
        ("ingress.virtualIp", "ingress.virtualIp" in before, "Ingress no longer answers at its old virtual address."),
        ("addons.localPath", not config.addons.local_path, "Local volumes can no longer be made or cleaned up."),
        ("ingress.gatewayApi", not ingress.gateway_api, "No HTTPRoute is served any more. The routes themselves stay."),
        ("kubernetes.networkPolicy", kubernetes.network_policy,
            "NetworkPolicies that were ignored begin to block traffic."),
        ("kubernetes.networkPolicy", not kubernetes.network_policy,
            "NetworkPolicies are ignored from now on, so all traffic passes."),
        ("kubernetes.exposeMetrics", kubernetes.expose_metrics,
            "Every pod, and all on the nodes' network, can read etcd's and kube-proxy's metrics."),
        ("loadBalancer.addresses", "loadBalancer.addresses" in before,
            "A Service whose address has left loadBalancer.addresses no longer answers there."),
        *_risks_by_name(config, before),
        ("ssh.authorizedKeys", "ssh.authorizedKeys" in before,
            "A key that has left ssh.authorizedKeys no longer logs in. Keys that Keelyard did not add stay."),
        ("watcher.rotation", "watcher.rotation" in before, "The watcher's credential stops working for good."),
        ("maintenance.securityUpdates", not maintenance.security_updates, "Machines get no more updates."),
        ("wireguard.rotation", config.remote_sites,
            "The links get new keys, and are cut for some seconds. "
            "A node that is down stays out until it is caught up."),
        ("maintenance.rebootWindow", maintenance.reboot_window,
            f"Nodes whose updates need it are drained and rebooted in turn, {maintenance.reboot_window}."),
        ("maintenance.allowDataLoss", maintenance.allow_data_loss,
            f"This run or a later one may delete the data of {', '.join(maintenance.allow_data_loss)}."),
        ("maintenance.forceDrain", maintenance.force_drain,
            "Drains may pass budgets, and delete pods that have no controller."),
    ]  # fmt: skip
    for name, pool in config.pools.items():
        evicts = any(taint.effect == "NoExecute" for taint in pool.taints)
        yield f"pools.{name}.taints", evicts, f"Pods that don't tolerate NoExecute are evicted from the pool {name}."


def _risks_by_name(config: StackConfig, before: Collection[str]) -> Iterator[tuple[str, object, str]]:
    def named(pattern: str) -> list[str]:
        return sorted({found[1] for path in before if (found := re.match(pattern, path))})

    for name in named(_CHART):
        gone = f"The chart {name} is uninstalled. Its volume claims stay."
        yield f"apps.charts.{name}.chart", name not in config.apps.charts, gone
        yield f"apps.charts.{name}.namespace", True, gone
    for name in named(_PERSON):
        yield f"users.{name}.role", name not in config.users, f"The kubeconfig of {name} stops working for good."


def changed_paths(config: StackConfig, before: Mapping[str, str]) -> list[str]:
    now = digests(config)
    return sorted(path for path in {*now, *before} if now.get(path) != before.get(path))


def risky_changes(config: StackConfig, before: Mapping[str, str]) -> Iterator[str]:
    now, changed = digests(config), changed_paths(config, before)
    lost = {path for path, old in before.items() if {*old.split()} - {*now.get(path, "").split()}}
    of_sites = [risk for kind in sites.kinds() if kind.is_used(config) for risk in kind.risks(config, before, lost)]
    risks = [*_risks(config, before), *of_sites]
    said = (text for paths, is_risky, text in risks if is_risky and any(path in changed for path in paths.split()))
    yield from (f"Beware: {text}" for text in dict.fromkeys(said))
    yield from openings(config, before)


def openings(config: StackConfig, before: Mapping[str, str]) -> Iterator[str]:
    """Says what the settings open up. It stands apart from `risky_changes`, as a first run must say these too."""
    now = digests(config)
    for name, person in config.users.items():
        paths = (f"users.{name}.role", f"users.{name}.namespaces")
        if person.namespaces or all(now.get(path) == before.get(path) for path in paths):
            continue
        if person.role == "admin":
            yield f"Beware: {name} becomes a cluster admin, who can read every Secret, and change or delete anything."
        elif person.role == "edit":
            yield f"Beware: {name} may run pods in every namespace, which is enough to take over the cluster."
    for kind in sites.kinds():
        yield from (f"Beware: {text}" for path, text in kind.openings(config) if now[path] != before.get(path))
