"""All that reads what earlier releases saved in another form.

The defaults of releases 1 and 2 were ingress-nginx, and no enforcement of NetworkPolicies.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ..config import Problem, StackConfig
from ..config.kubernetes import DNS_DOMAIN
from ..live.access import Access
from ..live.membership.api import Json
from ..ssh.client import host_block
from .record import Record, Stage
from .saved import ADDONS, Saved
from .settings import digest_of

_FIXED_SINCE = {"kubernetes.cni": "flannel", "kubernetes.dnsDomain": DNS_DOMAIN, "adopt": "", "join.site": ""}


def planned(written: Json | None) -> Json | None:
    """Releases 1 and 2 counted the edits of nodes, and release 2 those of each feature that the file has had."""
    if not written or "edits" not in written:
        return written
    kept = {key: value for key, value in written.items() if key not in ("edits", "revisions")}
    return kept | {"used": sorted(written["revisions"])} if "revisions" in written else kept


def record(last: Record, saved: Saved, name: str, config: StackConfig) -> Record:
    """Fills in what an older record leaves unsaid."""
    if last.fixed:
        last = replace(last, fixed={**_FIXED_SINCE, **last.fixed})
    if last.started and last.started.ingress is None:
        last = replace(last, started=_completed(last.started, saved, name), started_with_older_defaults=True)
    if last.settled and last.settled.ingress is None:
        last = replace(last, settled=_completed(last.settled, saved, name), settled_with_older_defaults=True)
    if settings := saved.mark(f"{name}-settings"):  # where release 2 kept what `finished` has now
        last = replace(last, settings=_digests(config, json.loads(settings)))
    commands = {node: saved.triggers(f"{node}-reboot") for node in last.nodes}  # of release 1
    return replace(last, rebooted={node: token[0] for node, token in commands.items() if token} | dict(last.rebooted))


def _completed(stage: Stage, saved: Saved, name: str) -> Stage:
    """Takes the two settings from the saved add-ons. Without any, the controller is not known."""
    objects = [outputs for _, _, outputs in saved.objects(ADDONS, name)]
    images = _images_by_role(objects)
    if "ingress" in images:
        controller = "traefik" if "traefik" in images["ingress"] else "nginx"
    else:
        controller = "none" if objects else ""
    return stage.model_copy(update={"ingress": controller, "network_policy": "network-policy" in images})


def _images_by_role(objects: Iterable[Json]) -> dict[str, str]:
    images = {}
    for one in objects:
        if one.get("kind") == "DaemonSet":
            role = one["metadata"].get("labels", {}).get("keelyard/role")
            images[role] = one["spec"]["template"]["spec"]["containers"][0]["image"]
    return images


def _digests(config: StackConfig, saved: Mapping[str, str]) -> dict[str, str]:
    """Rewrites the saved digests of settings, which leave out each that was at its default, for today's defaults."""
    if not saved:
        return {}
    changed: dict[str, tuple[object, object]] = {"kubernetes.networkPolicy": (False, True)}
    if not config.join:
        changed["ingress.controller"] = ("nginx", "traefik")
    rewritten = dict(saved)
    for path, (old, new) in changed.items():
        if rewritten.setdefault(path, digest_of(old)) == digest_of(new):
            del rewritten[path]
    return rewritten


def unnamed_controller(config: StackConfig, last: Record) -> Iterator[Problem]:
    """Stops a file that got ingress-nginx by default, as it would now switch the cluster to Traefik."""
    had_nginx = last.started and last.started_with_older_defaults and last.started.ingress in ("nginx", "")
    if had_nginx and not config.join and "controller" not in config.ingress.model_fields_set:
        found = "is not set, so the cluster has had ingress-nginx, and the default is now Traefik"
        keep = "To keep ingress-nginx, add `keelyard:ingress: {controller: nginx}`"
        yield Problem("ingress.controller", f"{found}. {keep}. To switch, write traefik there (docs/addons.md#ingress)")


def unretained_namespaces(last: Record, saved: Saved, name: str) -> dict[str, str]:
    """Returns, by resource name, the add-ons' namespaces that were saved with no `retainOnDelete`."""
    objects = saved.objects(ADDONS, name) if last.settled_with_older_defaults else ()
    return {resource: one["metadata"]["name"] for resource, _, one in objects if one.get("kind") == "Namespace"}


def connection_of(saved: Saved, node: str) -> Json | None:
    """Returns how the node's `upgrade-node` reached it. Release 1 named that step `roll`."""
    return saved.connection(f"{node}-upgrade-node") or saved.connection(f"{node}-roll")


def with_logins_of(access: Access, saved: Saved, nodes: Iterable[str]) -> Access:
    """Adds the logins that these nodes' Commands have kept."""
    logins, keys = dict(access.logins), set(access.keys)
    # A rotation may have given the gateway another host key since.
    of_gateways = [line.partition(" ")[2] for name in access.others for line in logins[name][2].splitlines()]

    def add(alias: str, connection: Json, other_host_keys: Iterable[str] = ()) -> None:
        jump = f"{alias}-jump" if connection.get("proxy") else ""
        block = host_block(alias, connection["host"], connection["user"], int(connection["port"]), jump)
        known = "".join(f"{alias} {key}\n" for key in dict.fromkeys([connection["hostKey"], *other_host_keys]))
        logins[alias] = [connection["user"], block, known, jump]
        keys.add(connection["privateKey"])
        if jump:
            add(jump, connection["proxy"], of_gateways)

    for node in nodes:
        if node not in logins and (connection := connection_of(saved, node)):
            add(node, connection)
    return replace(access, logins=logins, keys=sorted(keys))


def logins_to_workers(last: Record, saved: Saved) -> Access | None:
    """Returns enough to tell which workers answer SSH. Release 1 saved no `Access`."""
    workers = [name for name, node in last.nodes.items() if node.role == "worker" and connection_of(saved, name)]
    if not workers:
        return None
    unread = ("name", "version", "runtime", "cri_socket", "url", "operator", "kubeconfig", "dns_address")
    empty: Json = dict.fromkeys((*unread, "ingress_address"), "")
    empty |= dict.fromkeys(("keys", "control_planes", "others", "parents"), ())
    return with_logins_of(Access(**empty, logins={}, workers=workers, backup_seconds=0), saved, workers)


def has_begun_reboot(saved: Saved, node: str, token: str) -> bool:
    """Release 1 kept that in a Command, and not on the machine."""
    return saved.triggers(f"{node}-reboot") == [token]


def verified_changes(saved: Saved, cluster: str) -> dict[str, str]:
    """Returns the inputs of the last `verify`. They were once a plain digest."""
    inputs = saved.mark(f"{cluster}-verify") or ""
    return dict(json.loads(inputs)) if inputs.startswith("{") else {}


def pinned_server_id(saved: Saved, server: str) -> str | None:
    """Returns the id of the Hetzner server whose host key release 1 pinned. It kept that in a Command, `contact`."""
    match saved.triggers(f"{server}-contact"):
        case [str(server_id)]:
            return server_id
    return None


def records_named_without_domain(saved: Saved, name: str) -> dict[str, Json]:
    """Returns the DNS records of release 1, by resource name. It had one domain, and left that out of their names."""
    records = saved.of_type("keelyard:hetzner:DnsRecords$hcloud:index/zoneRrset:ZoneRrset")
    return {resource: record for resource, record in records if resource.rpartition("-")[0] == f"{name}-dns"}


def domain_of_first_certificate(saved: Saved, name: str) -> str | None:
    """Returns the domain of the certificate that release 1 issued, which has no domain in its resource name."""
    for _, certificate in saved.of_type(":ManagedCertificate", {f"{name}-ingress"}):
        for domain in certificate.get("domainNames", ()):
            return str(domain.removeprefix("*."))
    return None


def retains_records(saved: Saved, component: str) -> bool:
    """Says whether a domain's DNS records were saved with `retainOnDelete`. Releases 1 and 2 saved them without."""
    components = saved.of_type("keelyard:hetzner:DnsRecords", {component})
    return any(outputs.get("retained") is True for _, outputs in components)


def has_label_patches(saved: Saved) -> bool:
    """Releases 1 and 2 labelled each Node by a patch. Its delete takes the labels that no other manager has by then."""
    return any(name.endswith("-labels") for name, _ in saved.of_type(":NodePatch"))
