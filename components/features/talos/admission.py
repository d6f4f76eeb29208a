"""The objects by which the cluster lets a Talos node in. scripts/signer.py reads the nodes' entries."""

import datetime as dt
import hashlib
from collections.abc import Sequence
from typing import Any

from ...kubeadm.certificates import Pair
from ...live.applied import KUBECTL, Applied
from ...live.membership.actions import known_or_fail
from ...live.membership.api import Api, Json
from ...live.membership.observe import listed
from ...live.membership.picture import Unknown
from ...poll import Poll
from . import keys
from .keys import Token
from .plan import TalosNode

SIGNER = "keelyard:talos-signer"  # its user
STACK = "keelyard/talos-of"  # the label of a node's objects
TOKEN_LIFE = dt.timedelta(minutes=30)
# Not kubeadm's group, whose requests are approved for any name.
_BOOTSTRAPPERS = "system:bootstrappers:keelyard-talos"
_RBAC = "rbac.authorization.k8s.io"
_SHARED = {"keelyard/talos": "shared"}


def _rbac(kind: str, name: str, namespace: str, labels: Json, **fields: Any) -> Json:
    metadata = {"name": name, "labels": labels} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": f"{_RBAC}/v1", "kind": kind, "metadata": metadata, **fields}


def _binding(role: Json, subject: Json, name: str = "", labels: Json = _SHARED) -> Json:
    kind, metadata = role["kind"], role["metadata"]
    return _rbac(
        f"{kind}Binding",
        name or metadata["name"],
        metadata.get("namespace", ""),
        labels,
        roleRef={"apiGroup": _RBAC, "kind": kind, "name": metadata["name"]},
        subjects=[{"apiGroup": _RBAC, **subject}],
    )


def _role(name: str, namespace: str, *rules: Json) -> Json:
    return _rbac("Role" if namespace else "ClusterRole", f"keelyard-talos-{name}", namespace, _SHARED, rules=[*rules])


def _rule(group: str, resource: str, verbs: str, **more: Any) -> Json:
    return {"apiGroups": [group], "resources": [resource], "verbs": verbs.split(), **more}


_CERTIFICATES, _REQUESTS = "certificates.k8s.io", "certificatesigningrequests"
_KUBELETS_SIGNERS = ["kubernetes.io/kube-apiserver-client-kubelet", "kubernetes.io/kubelet-serving"]
_ASKS = _role("bootstrap", "", _rule(_CERTIFICATES, _REQUESTS, "create get list watch"))
_APPROVES = _role(
    "signer",
    "",
    _rule(_CERTIFICATES, _REQUESTS, "list"),
    _rule(_CERTIFICATES, f"{_REQUESTS}/approval", "update"),
    _rule(_CERTIFICATES, "signers", "approve", resourceNames=_KUBELETS_SIGNERS),
)
_READS_ENTRIES = _role("signer", "kube-system", _rule("", "configmaps", "list"))
# Talos looks for signers at the API servers' addresses, with its kubelet's credential.
_FINDS_SIGNERS = _role("endpoints", "default", _rule("discovery.k8s.io", "endpointslices", "get list watch"))


def shared_objects() -> list[Applied]:
    signer = {"kind": "User", "name": SIGNER}
    bindings = [_binding(_APPROVES, signer), _binding(_READS_ENTRIES, signer)]
    bindings.append(_binding(_ASKS, {"kind": "Group", "name": _BOOTSTRAPPERS}))
    return [Applied(one, KUBECTL) for one in (_ASKS, _APPROVES, _READS_ENTRIES, _FINDS_SIGNERS, *bindings)]


def objects_of(one: TalosNode, stack: str, signer: Pair) -> list[Applied]:
    """Returns the node's entry, which holds no secret, and its right to find the signers."""
    name, labels = f"keelyard-talos-{one.name}", {STACK: stack}
    data = {
        "node": one.name,
        "address": one.address,
        "machineTokenSha256": hashlib.sha256(str(keys.machine_token(signer, one.name)).encode()).hexdigest(),
        "bootstrapUser": f"system:bootstrap:{keys.bootstrap_token(signer, one.name).id}",
    }
    metadata = {"name": name, "namespace": "kube-system", "labels": labels}
    entry = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
    binding = _binding(_FINDS_SIGNERS, {"kind": "User", "name": f"system:node:{one.name}"}, name, labels)
    return [Applied(entry, KUBECTL), Applied(binding, KUBECTL)]


def token_secret(token: Token, now: dt.datetime) -> Json:
    data = {
        "token-id": token.id,
        "token-secret": token.secret,
        "expiration": f"{now + TOKEN_LIFE:%FT%TZ}",
        "usage-bootstrap-authentication": "true",
        "auth-extra-groups": _BOOTSTRAPPERS,
    }
    metadata = {"name": f"bootstrap-token-{token.id}", "namespace": "kube-system"}
    kind = {"apiVersion": "v1", "kind": "Secret", "type": "bootstrap.kubernetes.io/token"}
    return {**kind, "metadata": metadata, "stringData": data}


async def entries(api: Api) -> Sequence[Json] | Unknown:
    """Lists the Talos nodes of all stacks, each with its `node`, `address` and `stack`."""

    def read(item: Json) -> Json:
        return {**item["data"], "stack": item["metadata"]["labels"][STACK]}

    return await listed(api, read, "configmaps", "-n", "kube-system", "-l", STACK)


async def entries_in_a_step(api: Api) -> Sequence[Json]:
    """Waits for an API that is away for a moment, as while a control plane joins."""
    async for _ in Poll(90):
        if not isinstance(found := await entries(api), Unknown):
            break
    return known_or_fail(found)
