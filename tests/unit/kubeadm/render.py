"""Everything that is rendered for nodes, from a plain stack file and from one that uses every setting."""

from components.config import parse, plan_nodes
from components.kubeadm import runtime, settings
from tests.support.stack import edited
from tests.support.stacks import SMALL

EVERYTHING = {
    "kubernetes.apiServer": {
        "extraArgs": {"event-ttl": "2h", "enable-admission-plugins": "AlwaysPullImages", "profiling": True},
        "extraSans": ["k8s.example.com", "192.0.2.9"],
        "admissionPlugins": ["DenyServiceExternalIPs"],
        "oidc": {"issuerUrl": "https://id.example.com", "clientId": "kubernetes", "groupsClaim": "groups"},
        "auditPolicy": {"rules": [{"level": "Metadata"}]},
    },
    "kubernetes.controllerManager.extraArgs": {"terminated-pod-gc-threshold": 99},
    "kubernetes.scheduler.extraArgs": {"v": 1},
    "kubernetes.etcd.extraArgs": {"quota-backend-bytes": 4294967296},
    "kubernetes.kubelet": {"maxPods": 77},
    "kubernetes.allowCgroupV1": True,
    "kubernetes.registryMirrors": {"docker.io": "https://harbor.example.com/hub", "ghcr.io": "http://10.0.1.1:5000"},
    "pools.general.taints": ["dedicated=batch:NoSchedule"],
    "pools.general.kubelet": {"maxPods": 200},
}
STACKS = {"plain": {}, "everything": EVERYTHING}


def render(name, version="1.37.3", discovery="/run/discovery.conf"):
    config = parse(edited(SMALL, {**STACKS[name], "kubernetes.version": version}), default_name="demo")
    kubernetes, (control_plane, worker) = config.kubernetes, plan_nodes(config)

    def registration(node):
        return settings.registration(node, kubernetes, node.address, {"keelyard/stack": "demo"}, {})

    def join(node):
        return settings.text(settings.join(node, node.address, registration(node), discovery))

    cluster = settings.cluster("demo", kubernetes, "10.0.0.3:6443", ["10.0.0.3", "198.51.100.1"])
    mirrors = kubernetes.registry_mirrors
    return {
        "init": settings.text(settings.init(control_plane.address, registration(control_plane)), cluster),
        "join-control-plane": join(control_plane),
        "join-worker": join(worker),
        "kubelet": settings.text(settings.kubelet(worker, kubernetes, "hcloud://1")),
        **settings.api_files(kubernetes.api_server),
        **{f"hosts.toml of {registry}": runtime.containerd_hosts(mirror) for registry, mirror in mirrors.items()},
        "registries.conf": runtime.crio_registries(mirrors),
    }


def golden_text(name):
    return "".join(f"===== {title}\n{text}" for title, text in render(name).items())
