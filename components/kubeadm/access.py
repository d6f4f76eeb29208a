"""The ways into the cluster: kubeconfigs, and the logins that a run saves for those who look."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pulumi import Output, runtime

from ..config import StackConfig
from ..config.kubernetes import CRI_SOCKETS
from ..engine.login import as_kept, host_lines, private_keys, private_text, public_text, with_jumps
from ..engine.private import value_of
from ..engine.records import keep_secret
from ..engine.step import Note, Step
from ..history.packed import packed
from ..history.record import KeyRecord
from ..history.saved import STASH
from ..live.access import Access, also_trusting
from ..live.keys import Key
from .certificates import Pair, made_on
from .identity import Identity
from .run import Run, once_in_a_run


class MoreAccess(NamedTuple):
    """A part of a run, with the fields of `Access` that only a feature knows."""

    fields: Mapping[str, Any]


def _kubeconfig(run: Run, person: str, credential: Output[dict[str, str]], namespace: str = "") -> Output[str]:
    def render(identity: Identity, url: str, kept: dict[str, str]) -> str:
        name, pair = run.shared.name, Pair(kept["certificate"], kept["key"])
        return identity.kubeconfig(name, url, f"{name}-{person}", pair, namespace=namespace)

    return Output.all(run.identity, run.endpoint.public_url, credential).apply(lambda known: render(*known))


def admin_kubeconfig(run: Run) -> Output[str] | None:
    return None if run.admin is None else _kubeconfig(run, "admin", run.admin)


def kubeconfigs(run: Run) -> dict[str, Output[str]]:
    """One that is limited to namespaces starts in the first, as kubectl would start in `default`."""
    first = {name: person.namespaces[0] for name, person in run.config.users.items() if person.namespaces}
    return {name: _kubeconfig(run, name, credential, first.get(name, "")) for name, credential in run.people.items()}


@once_in_a_run
def watcher_keys(run: Run) -> Output[dict[str, str]] | None:
    """Returns the watcher's SSH key. A new number deletes the stash, so going back to an old one revives nothing."""
    if not run.config.watcher:
        return None
    key = Ed25519PrivateKey.generate()
    fresh = {"private": private_text(key), "public": public_text(key)}
    return keep_secret(f"{run.name}-watcher-key-{run.config.watcher.rotation}", fresh, run.component).output


def provider_kubeconfig(run: Run) -> Output[str]:
    """It is unknown until the cluster exists, so that a first preview calls no API."""
    endpoint, config = run.endpoint, run.config
    founded = run.steps.resource(f"{config.name}-leave" if config.join else f"{config.name}-init")
    # The add-ons don't wait until a new public address is in the API's certificates. The inner one always is.
    server_name = "" if endpoint.public_host == endpoint.host else endpoint.host
    parts = Output.all(run.identity, endpoint.public_url, founded.id)
    kubeconfig: Output[str] = parts.apply(
        lambda known: known[0].operator_kubeconfig(run.shared.name, known[1], server_name)
    )
    if runtime.is_dry_run() and run.edit.rotations[Key.CA].is_due:  # `up` connects only once the CA is replaced
        return Output.all(run.earlier_authority, kubeconfig).apply(lambda known: also_trusting(*known))
    return kubeconfig


def enforces_policies(config: StackConfig) -> bool:
    """It also holds where that is left to the user's own network, or to the stack that this one has joined."""
    return config.kubernetes.network_policy or config.kubernetes.cni == "none" or bool(config.join)


def _key_dates(run: Run, identity: Identity) -> dict[str, list[str]]:
    """The first keys are as old as the stack's own credential. A joined stack has only SSH keys, and no such date."""
    if run.config.join:
        first = {Key.SSH: ""}
    else:
        first = dict.fromkeys(Key, str(made_on(identity.kept["operator"]["certificate"])))
        if run.config.adopt:
            first |= {Key.CA: str(made_on(identity.kept["ca"]["certificate"])), Key.ENCRYPTION: ""}
    records = run.edit.planned.keys
    return {key.value: [date, *records.get(key, KeyRecord()).began] for key, date in first.items()}


@once_in_a_run
def access_text(run: Run) -> Output[str]:
    """Returns this run's `Access`, as it is saved."""
    config, site, admin = run.config, run.site, admin_kubeconfig(run)
    parents = run.shared.control_logins if config.join else ()
    hops = with_jumps([*(machine.login for machine in site.machines), *site.others, *parents])
    front = site.front.address if site.front else str(config.ingress.virtual_ip or "")
    record: dict[str, Any] = {
        "name": config.name,
        "version": str(run.kubernetes.version),
        "runtime": run.kubernetes.runtime,
        "cri_socket": CRI_SOCKETS[run.kubernetes.runtime],
        "url": run.endpoint.url,
        "operator": run.operator,
        "kubeconfig": "" if admin is None else admin,
        "keys": private_keys(hops, [hop.spares for hop in hops if hop.spares and hop.spares.count_later]),
        "logins": {hop.alias: as_kept(hop) for hop in hops},
        "control_planes": [machine.name for machine in run.control_planes],
        "workers": [machine.name for machine in run.workers],
        "holders": [machine.name for machine in run.holders],
        "others": [login.alias for login in site.others],
        "parents": [login.alias for login in parents],
        "dns_address": str(run.kubernetes.service_cidr[10]),  # as kubeadm chooses it
        "ingress_address": front if any(machine.node.serves_ingress for machine in site.machines) else "",
        "backup_seconds": config.backup.every if config.backup.enabled else 0,
        "dns_domain": run.kubernetes.dns_domain,
        "cni": config.kubernetes.cni,
        "enforces_policies": enforces_policies(config),
        "ingress_controller": "" if config.join else config.ingress.controller,
        "users": kubeconfigs(run),
        "key_dates": run.identity.apply(partial(_key_dates, run)),
        "has_bucket": bool(config.backup.s3),
        "domains": list(site.front.domains) if site.front else [],
    }
    if not front and not config.join:
        record["ingress_nodes"] = [machine.address for machine in site.machines if machine.node.serves_ingress][:2]
    if (watcher := watcher_keys(run)) is not None:
        record["watcher_key"] = watcher["private"]
    if site.linked:
        record["links"] = {m.name: [m.site, m.address] for m in site.machines if m.name in site.linked}
        record["hubs"] = [hub.name for hub in site.hubs]
    if config.backup.volumes:
        record["volume_backup_seconds"] = config.backup.volumes.every
    if config.autoscales:
        record["autoscales"] = True
    if run.shared.reboot_window:
        record["reboot_window"] = run.shared.reboot_window
    if generations := {key.value: one.goal.newest for key, one in run.edit.rotations.items() if one.goal}:
        record |= {"generations": generations, "earlier_authority": run.earlier_authority}
    if run.edit.rotations[Key.SSH].generation:
        spares = {hop.alias: hop.spares for hop in hops if hop.spares}
        record["spare_keys"] = private_keys((), spares.values())
        record["spare_hosts"] = {alias: host_lines(alias, one.host_keys) for alias, one in spares.items()}
    if more := run.parts.find(MoreAccess):
        record |= more.fields
    return Output.secret(Output.from_input(record).apply(lambda known: json.dumps(known, sort_keys=True)))


async def current_access(run: Run) -> Access:
    """Returns, for a hook, the logins to this run's machines."""
    return Access.read(await value_of(access_text(run))).having(run.last.rotated)


def save_access(run: Run) -> Step:
    """Saves the logins as soon as the machines exist, so that they serve after a failed run too."""
    saved = run.saved.stashed(run.name + STASH)
    return Step("access", Note(access_text(run).apply(lambda text: packed(text, saved))), subject=run.name)
