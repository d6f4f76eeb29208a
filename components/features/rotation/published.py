"""Keeps the ConfigMaps in step in which the cluster publishes its CAs."""

import json
from base64 import b64encode
from collections.abc import Collection, Sequence

import yaml

from ...failure import Failure
from ...history.describe import names
from ...live.membership.actions import Action, Wait, applying, known
from ...live.membership.api import Api, Json
from ...live.membership.apply import Applier
from ...live.membership.observe import listed
from ...poll import Poll

ROOT_CA = "kube-root-ca.crt"
_SECONDS = 180
_AUTHENTICATION = "extension-apiserver-authentication"


async def _config_maps(api: Api, name: str, *where: str) -> list[Json]:
    """Asks until the API answers, as it has just restarted."""
    async for _ in Poll(_SECONDS):
        try:
            return known(await listed(api, dict, "configmaps", *where, "--field-selector", f"metadata.name={name}"))
        except Wait as wait:
            reason = str(wait)
    raise Failure(f"{reason}\nRun pulumi up again.")


async def tell_joining_nodes(cluster: Applier, authorities: str) -> None:
    """`kubeadm join` takes the CAs from `cluster-info`, not from its own file (kubeadm: discovery/file/file.go)."""
    for found in await _config_maps(cluster.api, "cluster-info", "-n", "kube-public"):
        kubeconfig = yaml.safe_load(found["data"]["kubeconfig"])
        kubeconfig["clusters"][0]["cluster"]["certificate-authority-data"] = b64encode(authorities.encode()).decode()
        patch = json.dumps({"data": {"kubeconfig": yaml.safe_dump(kubeconfig)}})
        await cluster.do(Action("patch", details=("configmap", "cluster-info", "-n", "kube-public", patch)))


async def wait_for_pods_copies(cluster: Applier, newest: str, namespaces: Collection[str]) -> None:
    cluster.say("waiting for each namespace to have the new CA")
    async for _ in Poll(_SECONDS):
        copies = await _config_maps(cluster.api, ROOT_CA, "--all-namespaces")
        old = [one["metadata"]["namespace"] for one in copies if newest.strip() not in one["data"]["ca.crt"]]
        if not (behind := sorted({*old} & {*namespaces})):
            return
    raise Failure(
        f"The ConfigMap {ROOT_CA} in {names(behind)} lacks the new CA. The controller manager writes it, so see "
        "its log. Then run pulumi up again."
    )


async def forget(cluster: Applier, old: Sequence[str]) -> None:
    """Takes old CAs out of the ConfigMap by which other servers check their clients, such as the scheduler.

    An API server only ever adds to it, but writes it anew if it is missing
    (kubernetes: pkg/controlplane/controller/clusterauthenticationtrust).
    """
    cluster.say("taking the old CAs out of the cluster")
    async for _ in Poll(_SECONDS):
        found = await _config_maps(cluster.api, _AUTHENTICATION, "-n", "kube-system")
        texts = [text for one in found for text in one["data"].values()]
        if any(certificate.strip() in text for certificate in old for text in texts):
            await cluster.do(
                Action("delete", details=("configmap", _AUTHENTICATION, "-n", "kube-system", "--wait=false"))
            )
        elif found:
            return
    raise Failure(
        f"The ConfigMap kube-system/{_AUTHENTICATION} keeps getting an old CA back, or stays missing. See the API "
        "servers' logs. Then run pulumi up again."
    )


async def moment_of(cluster: Applier, name: str) -> str:
    """Returns when this was first called with that name, by the cluster's clock. A restore forgets that too."""
    metadata = {"name": name, "namespace": "kube-system"}
    await cluster.do(applying([{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}]))
    (found,) = await _config_maps(cluster.api, name, "-n", "kube-system")
    return str(found["metadata"]["creationTimestamp"])
