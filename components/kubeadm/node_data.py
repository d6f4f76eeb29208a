"""The data that the scripts need to set one node up."""

import datetime as dt
from collections.abc import Sequence
from typing import Any

from pulumi import Output

from ..digest import digest
from ..engine.site import Machine
from . import certificates, settings
from .identity import Identity
from .labels import first_labels
from .run import Run

_JOIN_CREDENTIAL_LIFE = dt.timedelta(hours=12)


def _registration(run: Run, machine: Machine) -> Output[settings.Document]:
    def render(address: str, labels: dict[str, str]) -> settings.Document:
        return settings.registration(machine.node, run.kubernetes, address, labels, dict(run.site.kubelet_flags))

    return Output.all(machine.address, first_labels(run, machine)).apply(lambda values: render(*values))


def wanted(run: Run, machine: Machine) -> dict[str, Any]:
    """Returns what the node should have, to compare with what it has. A worker's holds nothing of control planes."""
    kubelet = Output.from_input(machine.provider_id).apply(
        lambda provider_id: settings.text(settings.kubelet(machine.node, run.kubernetes, provider_id))
    )
    data = {**run.membership(machine), "VERSION": str(run.kubernetes.version), "KUBELET_SETTINGS": kubelet}
    data["OWN_SHUTDOWN_SECONDS"] = settings.own_shutdown_seconds(machine.node, run.kubernetes)
    if not machine.node.is_control_plane:
        return {
            **data,
            "FILES": [],
            "KUBEADM_CONFIG": "",
            "CONTROL_PLANE_DIGEST": "",
            "ETCD_DIGEST": "",
            "NAMES_DIGEST": "",
        }

    def components(cluster: settings.Document) -> list[object]:
        return [{**cluster["apiServer"], "certSANs": None}, cluster["controllerManager"], cluster["scheduler"]]

    def kubeadm_config(cluster: settings.Document, address: str) -> str:
        socket = data["CRI_SOCKET"]
        return settings.text(settings.init(address, {"name": machine.name, "criSocket": socket}), cluster)

    cluster = run.cluster_settings
    return {
        **data,
        "FILES": settings.flattened(settings.api_files(run.kubernetes.api_server)),
        "KUBEADM_CONFIG": Output.all(cluster, machine.address).apply(lambda values: kubeadm_config(*values)),
        "CONTROL_PLANE_DIGEST": cluster.apply(components).apply(digest),
        "ETCD_DIGEST": cluster["etcd"].apply(digest),
        "NAMES_DIGEST": cluster["apiServer"]["certSANs"].apply(digest),
    }


def _secret_files(machine: Machine, identity: Identity, *addresses: str) -> list[str]:
    serving = certificates.server(identity.pair("ca"), machine.name, *addresses)
    return list(settings.flattened(identity.node_files(serving, machine.node.is_control_plane)))


def _entering_without_keys(run: Run, machine: Machine) -> dict[str, Any]:
    return {**wanted(run, machine), "REBOOT": run.config.maintenance.reboot, "RESTORES": run.edit.restores}


def _keys(run: Run, machine: Machine, also_at: Sequence[str] = ()) -> dict[str, Any]:
    for_certificate = Output.all(run.identity, machine.address, *also_at)
    return {"SECRET_FILES": for_certificate.apply(lambda known: _secret_files(machine, *known))}


def entering(run: Run, machine: Machine, also_at: Sequence[str] = ()) -> dict[str, Any]:
    """It issues new certificates, so it is asked for only as the step runs. `also_at` has more of its addresses."""
    return {**_entering_without_keys(run, machine), **_keys(run, machine, also_at)}


def initializing(run: Run, machine: Machine) -> dict[str, Any]:
    def render(cluster: settings.Document, address: str, registration: settings.Document) -> str:
        return settings.text(settings.init(address, registration), cluster)

    parts = Output.all(run.cluster_settings, machine.address, _registration(run, machine))
    return {**entering(run, machine), "INIT_CONFIG": parts.apply(lambda values: render(*values))}


def joining_without_keys(run: Run, machine: Machine) -> dict[str, Any]:
    def render(address: str, registration: settings.Document) -> str:
        return settings.text(settings.join(machine.node, address, registration, "@DISCOVERY@"))

    config = Output.all(machine.address, _registration(run, machine)).apply(lambda both: render(*both))
    return {**_entering_without_keys(run, machine), "JOIN_CONFIG": config}


def joining(run: Run, machine: Machine) -> dict[str, Any]:
    """In place of a token, the node gets a short-lived certificate that can be this one node and no other."""

    def discovery(identity: Identity) -> str:
        user = f"system:node:{machine.name}"
        credential = certificates.client(identity.pair("ca"), user, "system:nodes", _JOIN_CREDENTIAL_LIFE)
        return identity.kubeconfig(run.shared.name, run.endpoint.url, user, credential)

    return {**joining_without_keys(run, machine), **_keys(run, machine), "DISCOVERY": run.identity.apply(discovery)}
