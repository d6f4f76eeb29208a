"""Names the settings that an edit changes, and says what the risky ones do."""

import re
from collections.abc import Collection, Container, Iterator, Mapping
from typing import Any

from pydantic import SecretStr

from ..config import StackConfig, sites
from ..digest import digest

_NAMED = r"(users|apps\.charts)\.([^.]+)\."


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
    """By path, of each setting that is not at its default. A short secret could be guessed from its own."""
    return dict(_leaves(config.model_dump(by_alias=True, exclude_defaults=True, warnings=False), ""))


def _risks(config: StackConfig, before: Collection[str], lost: Container[str]) -> Iterator[tuple[str, object, str]]:
    """A path, whether a change there is risky, and what it does."""
    backup, ingress = config.backup, config.ingress
    yield "backup.enabled", not backup.enabled, "No more snapshots of etcd are taken on a schedule."
    yield "backup.s3.bucket", not backup.s3, "Snapshots stay on the cluster's own machines, and are lost with them."
    for path in ("backup.s3.bucket", "backup.s3.endpoint"):
        yield (
            path,
            backup.s3 and path in before,
            "Snapshots in the old bucket are not moved, and no restore finds them.",
        )
    yield "backup.password", not backup.password, "The copy of the state in the bucket is no longer kept up to date."
    yield "backup.keep", True, f"Each control plane keeps its newest {backup.keep} snapshots, and deletes the rest."
    yield "protect", not config.protect, "From this run on, `pulumi destroy` deletes the cluster."
    yield "allowJoin", config.allow_join, "Whoever can read this stack's secret outputs gets the cluster's keys."
    yield "ingress.controller", ingress.controller == "none", "No Ingress is served any more."
    for path in (
        "ingress.controller",
        "ingress.timeout",
        "ingress.gatewayApi",
        "ingress.defaultCertificate.certificate",
    ):
        yield path, ingress.controller != "none", "Ingress restarts, one node at a time, and open connections are cut."
    yield "ingress.virtualIp", "ingress.virtualIp" in before, "Ingress no longer answers at its old virtual address."
    yield "addons.localPath", not config.addons.local_path, "Local volumes can no longer be made or cleaned up."
    yield "ingress.gatewayApi", not ingress.gateway_api, "No HTTPRoute is served any more. The routes themselves stay."
    enforced = config.kubernetes.network_policy
    yield "kubernetes.networkPolicy", enforced, "NetworkPolicies that were ignored begin to block traffic."
    yield "kubernetes.networkPolicy", not enforced, "NetworkPolicies are ignored from now on, so all traffic passes."
    scraped = "Every pod, and all on the nodes' network, can read etcd's and kube-proxy's metrics."
    yield "kubernetes.exposeMetrics", config.kubernetes.expose_metrics, scraped
    silent = "A Service whose address has left loadBalancer.addresses no longer answers there."
    yield "loadBalancer.addresses", "loadBalancer.addresses" in before, silent
    for block, name in sorted({found.groups() for path in before if (found := re.match(_NAMED, path))}):
        if block == "users":
            yield f"users.{name}.role", name not in config.users, f"The kubeconfig of {name} stops working for good."
        else:
            gone = f"The chart {name} is uninstalled. Its volume claims stay."
            yield f"apps.charts.{name}.chart", name not in config.apps.charts, gone
            yield f"apps.charts.{name}.namespace", True, gone
    locked_out = "A key that has left ssh.authorizedKeys no longer logs in. Keys that Keelyard did not add stay."
    yield "ssh.authorizedKeys", "ssh.authorizedKeys" in before, locked_out
    yield "maintenance.securityUpdates", not config.maintenance.security_updates, "Machines get no more updates."
    cut = "The links get new keys, and are cut for some seconds. A node that is down stays out until it is caught up."
    yield "wireguard.rotation", config.remote_sites, cut
    window = config.maintenance.reboot_window
    yield "maintenance.rebootWindow", window, f"Nodes whose updates need it are drained and rebooted in turn, {window}."
    forced = "Drains may pass budgets, and delete pods that have no controller."
    lost_data = ", ".join(config.maintenance.allow_data_loss)
    yield "maintenance.allowDataLoss", lost_data, f"This run or a later one may delete the data of {lost_data}."
    yield "maintenance.forceDrain", config.maintenance.force_drain, forced
    for name, pool in config.pools.items():
        evicts = any(taint.effect == "NoExecute" for taint in pool.taints)
        yield f"pools.{name}.taints", evicts, f"Pods that don't tolerate NoExecute are evicted from the pool {name}."
    for kind in sites.kinds():
        yield from kind.risks(config, before, lost) if kind.is_used(config) else ()


def changes(config: StackConfig, before: Mapping[str, str]) -> Iterator[str]:
    now = digests(config)
    if changed := sorted(path for path in {*now, *before} if now.get(path) != before.get(path)):
        yield f"Change: {', '.join(changed)}."
    lost = {path for path, old in before.items() if {*old.split()} - {*now.get(path, "").split()}}
    said = (text for path, risky, text in _risks(config, before, lost) if risky and path in changed)
    yield from (f"Beware: {text}" for text in dict.fromkeys(said))
    yield from openings(config, before)


def openings(config: StackConfig, before: Mapping[str, str]) -> Iterator[str]:
    """Apart from `changes`, as a first run must say these too."""
    now = digests(config)
    for name, person in config.users.items():
        paths = (f"users.{name}.role", f"users.{name}.namespaces")
        if person.role == "edit" and not person.namespaces and any(now.get(p) != before.get(p) for p in paths):
            yield f"Beware: {name} may run pods in every namespace, which is enough to take over the cluster."
    for kind in sites.kinds():
        yield from (f"Beware: {text}" for path, text in kind.openings(config) if now[path] != before.get(path))
