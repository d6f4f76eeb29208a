"""The `kubernetes` block."""

from ipaddress import IPv4Network
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, SecretStr, model_validator

from ..pins import PINS
from .addresses import CertificateName, HostName, Namespace, Network, Range, Url
from .block import Block
from .errors import show
from .keys import Certificates, Fingerprint
from .kubelet import typed
from .reach import NEXT_UPGRADE, NOT_PREPARED, Reach
from .values import Counter, Many, Map, Switch, Text, between, document, like, matching, one_of, text, tree
from .version import SupportedVersion

DNS_DOMAIN = "cluster.local"
CRI_SOCKETS = {"containerd": "unix:///run/containerd/containerd.sock", "cri-o": "unix:///var/run/crio/crio.sock"}

# One value for all nodes would be wrong, or would break how Keelyard reaches the cluster.
OWN_ARGUMENTS = """
    advertise-address secure-port etcd-servers client-ca-file encryption-provider-config service-cluster-ip-range
    cluster-cidr name data-dir initial-cluster initial-cluster-state initial-advertise-peer-urls listen-peer-urls
    listen-client-urls advertise-client-urls force-new-cluster
"""
OWN_KUBELET_SETTINGS = (
    "apiVersion",
    "kind",
    "cgroupDriver",
    "staticPodPath",
    "providerID",
    "containerRuntimeEndpoint",
)

_Duration = Annotated[str, like(r"(\d{1,9}(ms|s|m|h))+", "a time with its unit, such as 30s", lower=True)]
_Count = Annotated[int, between(0, 2**31 - 1)]


class ProxyRules(Block):
    masquerade_all: Switch | None = None
    """Gives all traffic to a Service the node's address as its source."""
    sync_period: _Duration | None = None
    """How often all rules are written again."""
    min_sync_period: _Duration | None = None
    """The least time between two writes."""


class Iptables(ProxyRules):
    localhost_node_ports: Switch | None = None
    """Whether NodePorts answer on 127.0.0.1."""


class Conntrack(Block):
    max_per_core: _Count | None = None
    """Tracked connections for each core. 0 leaves the kernel's limit alone."""
    min: _Count | None = None
    """Tracked connections, at the least."""
    tcp_established_timeout: _Duration | None = None
    """How long an idle connection is remembered."""
    tcp_close_wait_timeout: _Duration | None = None
    """How long a half-closed connection is remembered."""
    tcp_be_liberal: Switch | None = None
    """Accepts packets outside the TCP window."""
    udp_timeout: _Duration | None = None
    """How long an unanswered UDP flow is remembered."""
    udp_stream_timeout: _Duration | None = None
    """How long an answered UDP flow is remembered."""


class KubeProxy(Block):
    # These are the fields of KubeProxyConfiguration that are safe to set for all nodes.
    mode: Annotated[Literal["iptables", "nftables"], one_of("iptables", "nftables")] | None = None
    """`iptables`, as without it, or `nftables`."""
    node_port_addresses: Many[Range] = ()
    """Only a node's addresses in these ranges answer on NodePorts."""
    feature_gates: Map[Text, Switch] = {}
    """kube-proxy's feature gates."""
    conntrack: Conntrack = Conntrack()
    """The kernel's table of connections."""
    iptables: Iptables = Iptables()
    """For the mode `iptables`."""
    nftables: ProxyRules = ProxyRules()
    """For the mode `nftables`."""

    def given(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)


RegistryHost = Annotated[str, like(r"[a-z0-9][-a-z0-9.]*(:\d+)?", "a registry's host, such as docker.io", lower=True)]


class Registry(Block):
    username: Annotated[str, like(r"[^:\s]+", "a user name without a colon or space")] | None = None
    """The login that every node pulls with."""
    password: Annotated[SecretStr, BeforeValidator(document)] | None = None
    """Its password or token, as a secret."""
    ca_certificate: Certificates | None = None
    """The registry's CA, if it is private."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.username) != bool(self.password):
            raise ValueError(f"has no {'password' if self.username else 'username'}. Give both, or neither")
        if not self.username and not self.ca_certificate:
            raise ValueError("is empty. Give it a username and a password, or a caCertificate")
        return self


def _argument(value: Any) -> str:
    read = matching(r"[a-z0-9][-a-z0-9_]*", "a flag's name, such as audit-log-maxage", lower=True)
    name = read(text(value).lstrip("-"))
    if name in OWN_ARGUMENTS.split():
        raise ValueError(f"{name} is set by Keelyard and kubeadm. Remove it")
    return name


def _kubelet_settings(settings: dict[str, Any]) -> dict[str, Any]:
    for key in settings:
        if key in OWN_KUBELET_SETTINGS:
            raise ValueError(f"{key} is set by Keelyard and kubeadm. Remove it")
        if not key.isalnum() or not key[0].islower():
            raise ValueError(f"{show(key)} is not a field of KubeletConfiguration. Use camelCase, as in maxPods")
    return dict(typed(settings))


def _audit_policy(policy: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(policy.get("rules"), list) or not policy["rules"]:
        raise ValueError("has no rules. Add some, as in {rules: [{level: Metadata}]}")
    return {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", **policy}


Arguments = Map[Annotated[str, BeforeValidator(_argument)], Text]
KubeletSettings = Annotated[dict[str, Any], BeforeValidator(tree), AfterValidator(_kubelet_settings)]
_Plugin = Annotated[str, like(r"[A-Z]\w+", "an admission plugin's name, such as AlwaysPullImages")]
_SecurityLevel = Annotated[
    Literal["privileged", "baseline", "restricted"], one_of("privileged", "baseline", "restricted")
]


class Component(Block):
    extra_args: Arguments = {}
    """Flags, without their leading dashes."""


class Oidc(Block):
    issuer_url: Annotated[str, like(r"https://\S+", "an https address")]
    """Exactly as the tokens' `iss` claim has it."""
    client_id: Text
    """The audience that tokens must name."""
    username_claim: Text | None = None
    """The claim that names the user; Kubernetes uses `sub` otherwise."""
    username_prefix: Text | None = None
    """Put before each user's name."""
    groups_claim: Text | None = None
    """The claim that lists the user's groups."""
    groups_prefix: Text | None = None
    """Put before each group's name."""
    ca_certificate: Certificates | None = None
    """The issuer's CA, if it is private."""


class ApiServer(Component):
    extra_sans: Many[CertificateName] = ()
    """More names and addresses for the API's certificate."""
    admission_plugins: Many[_Plugin] = ()
    """Enabled beside NodeRestriction and Kubernetes' defaults."""
    oidc: Oidc | None = None
    """Lets people sign in through an OpenID Connect provider."""
    audit_policy: Annotated[dict[str, Any], BeforeValidator(tree), AfterValidator(_audit_policy)] | None = None
    """An audit Policy. The log is `/var/log/kubernetes/audit/audit.log` on each control plane."""


_ContainerdSource = Annotated[Literal["distribution", "docker"], one_of("distribution", "docker")]
_KEEPS_CONTAINERD = Reach(
    "An upgrade moves a node from containerd 1 to Docker's.",
    "nothing changes on {names}, until an upgrade moves containerd 1 to Docker's. To apply it now, {renew}.",
    misses=lambda config, pool: not pool.prepared and config.kubernetes.runtime == "containerd",
    comes_with_upgrade=True,
)


class Packages(Block):
    repository: Annotated[Url, NEXT_UPGRADE] = "https://pkgs.k8s.io"
    """pkgs.k8s.io, or a mirror with the same layout."""
    key_fingerprint: Annotated[Fingerprint, NEXT_UPGRADE] = PINS.keys["kubernetes"].fingerprint
    """The only key that may sign Kubernetes' packages."""
    containerd: Annotated[_ContainerdSource | None, _KEEPS_CONTAINERD] = None
    """Where new nodes get containerd. By default the distribution, or Docker from Kubernetes 1.36, which needs 2.x.

    `docker` brings containerd 2 to an older Kubernetes too. `distribution` works up to 1.37. A host that has the
    package `docker.io`, or an apt source of Docker's, can't take Docker's containerd, and stops the run before it is
    changed.
    """
    docker_key_fingerprint: Annotated[Fingerprint, NEXT_UPGRADE] = PINS.keys["docker"].fingerprint
    """The only key that may sign Docker's packages."""
    crio_key_fingerprint: Annotated[Fingerprint, NEXT_UPGRADE] = PINS.keys["cri-o"].fingerprint
    """The only key that may sign CRI-O's packages."""


class Kubernetes(Block):
    version: SupportedVersion
    """The exact release, such as 1.37.3. Editing it upgrades the cluster."""
    runtime: Annotated[Literal["containerd", "cri-o"], one_of("containerd", "cri-o")] = "containerd"
    """The container runtime. It can't change.

    `cri-o` takes CRI-O from its repositories at openSUSE. With it, a new minor of Kubernetes restarts every pod on the
    node.
    """
    cni: Annotated[Literal["flannel", "none"], one_of("flannel", "none", false="none", off="none")] = "flannel"
    """The pod network: `flannel`, or `none` to bring your own in `apps`. It can't change.

    With `none`, give your network `podCidr` as its range. kube-proxy still runs. No node is Ready without a network, so
    Keelyard then installs all apps before the nodes are Ready, and waits for no chart's pods. If one app needs
    another's webhook, you may have to run `pulumi up` twice.
    """
    network_policy: Switch = True
    """Enforces NetworkPolicies beside Flannel, which by itself ignores them. With `cni: none` it is off.

    kube-router enforces them. Policies take about a second to apply to a new pod, and until then it is unprotected. A
    pod can always be reached from its own node.

    Turn this off to run an enforcer of your own. `pulumi up` then clears the rules from this stack's nodes, while a
    joined stack's nodes keep theirs until they reboot. The preview and `keelyard status` report policies that nothing
    enforces, unless they see Antrea, Calico, Cilium, kube-network-policies or a kube-router of your own.
    """
    pod_security: Map[Namespace, _SecurityLevel] = {}
    """By namespace: `baseline`, `restricted` or `privileged`. One that a user is limited to gets `baseline`.

    `baseline` refuses pods that are privileged, or that use the host's disk or network. `privileged` blocks nothing, so
    whoever may run a pod there can take over the cluster. Running pods stay, but one that breaks the level can't start
    again. You can name any namespace, and its label stays when you take it out again.

    A user's namespace that is `restricted` stays so. If `baseline` would refuse a pod that runs there now, the run
    stops until you name a level here.
    """
    schedule_on_control_planes: Switch | None = None
    """Whether pods run on control planes although there are workers. By default they don't.

    The control planes get a taint when you add the first worker. If one holds a local volume, its pod could not start
    again, so the run stops until you set this.
    """
    expose_metrics: Switch = False
    """Lets Prometheus scrape etcd, the scheduler, the controller manager and kube-proxy, at the nodes' addresses.

    These four listen only on 127.0.0.1, so HAProxy on each node relays the same ports. Nothing restarts. On a host with
    a public address, only the cluster's nodes and pods reach them.

    | component | address | who may read it |
    |---|---|---|
    | etcd | `http://NODE:2381/metrics` | every pod, and all on the nodes' network. It holds no data of yours |
    | kube-proxy | `http://NODE:10249/metrics` | the same |
    | controller manager | `https://NODE:10257/metrics` | a token that may `get` the path `/metrics` |
    | scheduler | `https://NODE:10259/metrics` | the same |
    """
    encryption_rotation: Counter = 0
    """Any new number rewrites every Secret under a new key. Older snapshots still restore."""
    ca_rotation: Counter = 0
    """Any new number replaces the three CAs and the service-account key. Every kubeconfig must be fetched again.

    It restarts the control planes and the kubelets in turn, three times, and every pod that has a token for the API.
    """
    ca_rotation_stop_after: Annotated[Literal["trust", "switch"], one_of("trust", "switch")] | None = None
    """Pauses a `caRotation` after that phase, so that people can fetch their kubeconfigs. Remove it to go on."""
    pod_cidr: Network = IPv4Network("10.244.0.0/16")
    """Pods' addresses; each node takes a /24. It can't change."""
    service_cidr: Network = IPv4Network("10.96.0.0/12")
    """Services' addresses. It can't change."""
    dns_domain: HostName = DNS_DOMAIN
    """What Services' names end in. It can't change."""
    api_server: ApiServer = ApiServer()
    """The API server's settings."""
    controller_manager: Component = Component()
    """The controller manager's settings."""
    scheduler: Component = Component()
    """The scheduler's settings."""
    etcd: Component = Component()
    """etcd's settings."""
    kube_proxy: KubeProxy = KubeProxy()
    """Fields of KubeProxyConfiguration.

    An edit restarts kube-proxy one node at a time, and Services keep working. If it doesn't start, `pulumi up` puts the
    old settings back. Once you have used this block, Keelyard manages every field that it offers, so one that you leave
    out goes back to its default. Your edits to other fields of kube-proxy's ConfigMap stay.
    """
    kubelet: KubeletSettings = {}
    """Fields of KubeletConfiguration, for every node."""
    new_kubelet_fields: Many[Text] = ()
    """Fields of `kubelet` that are newer than Keelyard, and so should not be refused."""
    registry_mirrors: Annotated[Map[RegistryHost, Url], NOT_PREPARED] = {}
    """For each registry, a mirror that is tried first.

    containerd sends a mirror the login of the registry that it mirrors. So a mirror can have no login of its own, and a
    registry with both a login and a mirror is refused. A mirror that asks also gets a pod's `imagePullSecrets`, so name
    only mirrors that you trust.
    """
    registries: Annotated[Map[RegistryHost, Registry], NOT_PREPARED] = {}
    """Logins and CAs for private registries, by host.

    Only the kubelet uses these logins. They don't apply to `crictl pull`, Kubernetes' own images or a chart's download.
    A new login restarts each kubelet in turn, which disturbs no pod. The CA is also used if the host is one of the
    `registryMirrors`.
    """
    packages: Annotated[Packages, NOT_PREPARED] = Packages()
    """Where packages come from."""
    allow_cgroup_v1: Switch = False
    """Lets Kubernetes 1.35 and later run on a host that still uses cgroup v1."""
