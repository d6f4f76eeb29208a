"""Renders kubeadm's and the kubelet's settings. Nothing here has a side effect."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import yaml

from ..config import Node
from ..config.kubernetes import CRI_SOCKETS, DNS_DOMAIN, ApiServer, Kubernetes
from ..digest import digest

Document = dict[str, Any]

CONFIG = "/etc/kubernetes/keelyard"
ENCRYPTION_FILE = f"{CONFIG}/api/encryption.json"
SIGNING_CERTIFICATE = "signing-ca.crt"  # in the folder pki. The controller manager refuses a file with two
_AUDIT_LOGS = "/var/log/kubernetes/audit"
_KUBEADM = "kubeadm.k8s.io/v1beta4"
_KUBELET = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}


def text(*documents: Document) -> str:
    """JSON is YAML too, and leaves no doubt about what is text."""
    return "\n---\n".join(json.dumps(document, indent=1, sort_keys=True) for document in documents) + "\n"


def _flags(flags: Mapping[str, str | None]) -> list[Document]:
    return [{"name": name, "value": value} for name, value in sorted(flags.items()) if value is not None]


def _pod_flags(flags: Mapping[str, str | None]) -> list[Document]:
    """Escapes the values, as the kubelet expands `$$` and `$(NAME)` in a pod's command.

    It leaves any other `$` alone (kubernetes: third_party/forked/golang/expansion/expand.go). So does this, as a
    manifest that changes restarts its component.
    """
    return _flags({name: value and re.sub(r"\$(?=[$(])", "$$", value) for name, value in flags.items()})


def as_received(value: str) -> str:
    """Returns a flag's value as its component gets it from the kubelet, in a pod that has no variable of that name."""
    return re.sub(r"(\$\([^)]*\))|\$(\$)", lambda found: found[1] or found[2], value)


def api_files(api: ApiServer) -> dict[str, str]:
    """Each is named by its content, so that an edit restarts the API server and a rollback finds the old one."""
    contents = {"audit": api.audit_policy and text(api.audit_policy), "oidc": api.oidc and api.oidc.ca_certificate}
    return {f"{CONFIG}/api/{name}-{digest(content)}": content for name, content in contents.items() if content}


def encryption(key: str | None) -> str:
    """With no key, it encrypts nothing."""
    providers = [*[{"secretbox": {"keys": [{"name": "keelyard-1", "secret": key}]}}] * bool(key), {"identity": {}}]
    resources = [{"resources": ["secrets"], "providers": providers}]
    return text({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration", "resources": resources})


def with_later_keys(first: str, used: Sequence[Document], only_read: Sequence[Document]) -> str:
    """Has the last of `used` encrypt Secrets. All earlier keys stay, as older snapshots need them."""
    config = yaml.safe_load(first)
    # The API server goes by the first entry that covers a resource.
    covering = (entry for entry in config["resources"] if {"secrets", "*.", "*.*"} & {*entry["resources"]})
    if not (entry := next(covering, None)):
        config["resources"].append(entry := {"resources": ["secrets"], "providers": [{"identity": {}}]})
    ahead, behind = ([{"secretbox": {"keys": [dict(key)]}} for key in keys] for keys in (used[::-1], only_read))
    entry["providers"] = [*ahead, *entry["providers"], *behind]
    return text(config)


def _api_server(api: ApiServer) -> Document:
    files = {path.rpartition("/")[2].partition("-")[0]: path for path in api_files(api)}
    volumes = [{"name": "keelyard", "hostPath": f"{CONFIG}/api", "mountPath": f"{CONFIG}/api", "readOnly": True}]
    flags: dict[str, str | None] = {
        "encryption-provider-config": ENCRYPTION_FILE,
        "kubelet-certificate-authority": "/etc/kubernetes/pki/ca.crt",
        "profiling": "false",
        # It fails /readyz first and keeps serving, until the balancer has noticed.
        "shutdown-delay-duration": "5s",
        "shutdown-send-retry-after": "true",
        "shutdown-watch-termination-grace-period": "2s",
    }
    if api.oidc:
        claims = api.oidc.model_dump(exclude={"ca_certificate"})
        flags |= {f"oidc-{name.replace('_', '-')}": value for name, value in claims.items()}
        flags["oidc-ca-file"] = files.get("oidc")
    if api.audit_policy:
        volumes.append(
            {"name": "audit", "hostPath": _AUDIT_LOGS, "mountPath": _AUDIT_LOGS, "pathType": "DirectoryOrCreate"}
        )
        flags |= {"audit-policy-file": files["audit"], "audit-log-path": f"{_AUDIT_LOGS}/audit.log"}
        flags |= {"audit-log-maxage": "30", "audit-log-maxbackup": "10", "audit-log-maxsize": "100"}
    flags |= api.extra_args
    plugins = [
        "NodeRestriction",
        *api.admission_plugins,
        *api.extra_args.get("enable-admission-plugins", "").split(","),
    ]
    flags["enable-admission-plugins"] = ",".join(dict.fromkeys(name.strip() for name in plugins if name.strip()))
    return {"extraArgs": _pod_flags(flags), "extraVolumes": volumes}


def cluster(
    name: str, kubernetes: Kubernetes, endpoint: str, names: Iterable[str], *, has_new_ca: bool = False
) -> Document:
    all_names = sorted({*names, *kubernetes.api_server.extra_sans})
    usual = {"profiling": "false"}
    signing = {"cluster-signing-cert-file": f"/etc/kubernetes/pki/{SIGNING_CERTIFICATE}"} if has_new_ca else {}
    return {
        "apiVersion": _KUBEADM,
        "kind": "ClusterConfiguration",
        "clusterName": name,
        "kubernetesVersion": f"v{kubernetes.version}",
        "controlPlaneEndpoint": endpoint,
        "certificatesDir": "/etc/kubernetes/pki",
        "encryptionAlgorithm": "ECDSA-P256",
        "networking": {"podSubnet": str(kubernetes.pod_cidr), "serviceSubnet": str(kubernetes.service_cidr)}
        | ({"dnsDomain": kubernetes.dns_domain} if kubernetes.dns_domain != DNS_DOMAIN else {}),
        "apiServer": {**_api_server(kubernetes.api_server), "certSANs": all_names},
        "controllerManager": {
            "extraArgs": _pod_flags({**usual, **signing, **kubernetes.controller_manager.extra_args})
        },
        "scheduler": {"extraArgs": _pod_flags({**usual, **kubernetes.scheduler.extra_args})},
        "etcd": {"local": {"dataDir": "/var/lib/etcd", "extraArgs": _pod_flags(kubernetes.etcd.extra_args)}},
    }


def ignored_checks(kubernetes: Kubernetes) -> list[str]:
    return ["SystemVerification"] if kubernetes.allow_cgroup_v1 else []


def registration(
    node: Node, kubernetes: Kubernetes, address: str, labels: Mapping[str, str], flags: Mapping[str, str]
) -> Document:
    own = {
        "node-ip": address,
        "node-labels": ",".join(f"{key}={value}" for key, value in labels.items()),
        "config-dir": f"{CONFIG}/kubelet.d",
    }
    return {
        "name": node.name,
        "criSocket": CRI_SOCKETS[kubernetes.runtime],
        "taints": [taint.as_object() for taint in node.taints],
        "kubeletExtraArgs": _flags({**own, **flags}),
        "ignorePreflightErrors": ignored_checks(kubernetes),
    }


def init(address: str, node_registration: Document) -> Document:
    return {
        "apiVersion": _KUBEADM,
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": address, "bindPort": 6443},
        "nodeRegistration": node_registration,
    }


def join(node: Node, address: str, node_registration: Document, discovery_file: str) -> Document:
    document = {
        "apiVersion": _KUBEADM,
        "kind": "JoinConfiguration",
        "discovery": {"file": {"kubeConfigPath": discovery_file}},
        "nodeRegistration": node_registration,
    }
    if node.is_control_plane:
        document["controlPlane"] = {"localAPIEndpoint": {"advertiseAddress": address, "bindPort": 6443}}
    return document


def kubelet(node: Node, kubernetes: Kubernetes, provider_id: str) -> Document:
    """A drop-in over kubeadm's own file, so that upgrades keep it and each pool can have its own."""
    own: Document = {"fileCheckFrequency": "2s"}
    if kubernetes.allow_cgroup_v1:
        own["failCgroupV1"] = False
    if provider_id:
        own["providerID"] = provider_id
    return {**own, **kubernetes.kubelet, **node.pool.kubelet, **_KUBELET}


def own_shutdown_seconds(node: Node, kubernetes: Kubernetes) -> int:
    """Returns for how long the stack file lets the kubelet delay a shutdown, or 0 if it doesn't say."""
    given = {**kubernetes.kubelet, **node.pool.kubelet}
    by_priority = re.findall(r'"shutdownGracePeriodSeconds": (\d+)', text(given))
    parts = re.findall(r"(\d+(?:\.\d+)?)(h|m(?!s)|s)", str(given.get("shutdownGracePeriod", "")))
    period = sum(float(amount) * {"h": 3600, "m": 60, "s": 1}[unit] for amount, unit in parts)
    return max(sum(map(int, by_priority)), math.ceil(period))


def flattened(files: Mapping[str, str]) -> Sequence[str]:
    return [part for entry in files.items() for part in entry]
