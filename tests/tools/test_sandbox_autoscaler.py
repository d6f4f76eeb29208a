"""The stand-in for cluster-autoscaler, against the stand-in for Hetzner's API and a few Kubernetes objects."""

import copy
import json
import time
from datetime import UTC, datetime

import pytest
import yaml

from tests.tools.test_sandbox_servers import Cloud as Hetzner
from tools.sandbox.api.hetzner import TOKEN
from tools.sandbox.autoscaler import settings
from tools.sandbox.autoscaler.clients import Failed
from tools.sandbox.autoscaler.cloud import Cloud
from tools.sandbox.autoscaler.loop import Autoscaler
from tools.sandbox.hetzner.project import Project

TAINT = {"key": "batch", "value": "yes", "effect": "NoSchedule"}
CONFIG = {
    "imagesForArch": {"amd64": "debian-13"},
    "nodeConfigs": {
        "small": {"cloudInit": "#cloud-config\n", "labels": {"pool": "small"}},
        "big": {"labels": {"pool": "big"}},
        "batch": {"taints": [TAINT]},
    },
}
SMALL = "--nodes=0:2:cx23:fsn1:small"


class World:
    """Plays Kubernetes and the clock."""

    def __init__(self, home):
        self.home, self.hetzner, self.now = home, Hetzner(home), time.time()
        self.nodes, self.pods, self.budgets, self.config_map = {}, {}, [], None

    def start(self, *flags, config=CONFIG, **variables):
        (self.home.path / "config.json").write_text(json.dumps(config))
        environment = {
            "HCLOUD_TOKEN": TOKEN,
            "HCLOUD_ENDPOINT": self.hetzner.endpoint,
            "HCLOUD_NETWORK": self.hetzner.network,
            "HCLOUD_SSH_KEY": "key",
            "HCLOUD_PUBLIC_IPV4": "false",
            "HCLOUD_PUBLIC_IPV6": "false",
            "HCLOUD_CLUSTER_CONFIG_FILE": str(self.home.path / "config.json"),
        }
        wanted = settings.read(["--cloud-provider=hetzner", *flags], environment | variables)
        self.autoscaler = Autoscaler(wanted, Cloud(wanted, lambda: self.now), self, lambda: self.now)

    def call(self, method, path, body=None):
        lists = {"nodes": self.nodes.values(), "pods": self.pods.values(), "poddisruptionbudgets": self.budgets}
        match method, path.split("/"):
            case "GET", ["", "version"]:
                return {"minor": "34"}
            case "GET", [*_, "nodes", name]:
                return copy.deepcopy(self.nodes[name])
            case "PUT", [*_, "nodes", name]:
                self.nodes[name] = body
            case "POST", [*_, name, "eviction"]:
                del self.pods[name]
            case "GET", [*_, "cluster-autoscaler-status"]:
                if not self.config_map:
                    raise Failed("not found", 404)
                return self.config_map
            case ("POST", [*_, "configmaps"]) | ("PUT", [*_, "cluster-autoscaler-status"]):
                self.config_map = body
            case "GET", [*_, kind]:
                return {"items": copy.deepcopy([*(lists | {"daemonsets": []})[kind]])}
            case _:
                raise AssertionError(f"the autoscaler may not {method} {path}")

    def after(self, *waits):
        """Scans after each wait, and returns the servers' groups."""
        for seconds in waits:
            self.now += seconds
            self.autoscaler.scan()
        return [server["labels"]["hcloud/node-group"] for server in self.servers()]

    def servers(self):
        return Project(self.home.read("hetzner")).all("Server")

    def status(self):
        return yaml.safe_load(self.config_map["data"]["status"])["nodeGroups"][0]

    def add_pod(self, name, cpu="1500m", ports=(), owner="ReplicaSet", **spec):
        owners = [{"kind": owner, "controller": True}] if owner else []
        container = {"resources": {"requests": {"cpu": cpu}}, "ports": ports}
        self.pods[name] = {
            "metadata": {"name": name, "namespace": "default", "labels": {"app": "a"}, "ownerReferences": owners},
            "spec": {"containers": [container], **spec},
            "status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]},
        }

    def join(self, provider_id="hcloud://{id}"):
        now = datetime.fromtimestamp(self.now, UTC).isoformat()
        for server in self.servers():
            self.nodes[server["name"]] = {
                "metadata": {"name": server["name"], "creationTimestamp": now},
                "spec": {"providerID": provider_id.format(**server)},
                "status": {
                    "allocatable": {"cpu": "2", "memory": "3800Mi", "pods": "110"},
                    "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": now}],
                },
            }
        return [*self.nodes]


@pytest.fixture
def world(served_home):
    return World(served_home)


def test_it_dies_on_a_mistake(world):
    numbered = {"nodeConfigs": {"small": {"labels": {"a": 1}}}}
    for said, flags, others in (
        ("unknown flag: --enforce", [SMALL, "--enforce"], {}),
        ("delay-after-taint", [SMALL, "--node-delete-delay-after-taint=20"], {}),
        ("pool spec", ["--nodes=0:2:cx23:small"], {}),
        ("pool spec", ["--nodes=none:2:cx23:fsn1:small"], {}),
        ("no node config for the node group other", ["--nodes=0:2:cx23:fsn1:other"], {}),
        ("no nodeConfigs", [], {"config": {"nodeConfigs": {}}}),
        ("wrong type", [SMALL], {"config": numbered}),
        ("HCLOUD_PUBLIC_IPV4", [SMALL], {"HCLOUD_PUBLIC_IPV4": "no"}),
        ("unauthorized", [SMALL], {"HCLOUD_TOKEN": "wrong"}),
    ):
        with pytest.raises((settings.Mistake, Failed), match=said):
            world.start(*flags, **others)


def test_a_group_grows_once_for_each_pod_up_to_its_maximum_and_shrinks_again(world):
    world.start(SMALL, "--node-delete-delay-after-taint=20s")
    assert world.after(2) == []
    world.add_pod("a")
    assert world.after(2, 2, 10) == ["small"]
    assert world.status()["scaleUp"] == {"status": "InProgress"}
    world.add_pod("b")
    world.add_pod("c")
    assert world.after(2, 10) == ["small"] * 2
    server = world.servers()[0]
    assert (server["userData"], server["ipv4Address"], len(server["sshKeys"])) == ("#cloud-config\n", "", 1)

    busy, idle = world.join()
    world.pods.clear()
    world.add_pod("a", nodeName=busy)
    world.add_pod("little", cpu="100m", nodeName=idle)
    world.after(2, 39)
    assert "taints" not in world.nodes[idle]["spec"]
    assert len(world.after(2, 19)) == 2 and "little" in world.pods
    assert [taint["key"] for taint in world.nodes[idle]["spec"]["taints"]] == ["ToBeDeletedByClusterAutoscaler"]
    world.after(2, 2)
    assert ([server["name"] for server in world.servers()], [*world.pods]) == ([busy], ["a"])
    world.pods.clear()
    assert world.after(2, 41, 21) == [] and len(world.nodes) == 2


APART = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "a"}}}


@pytest.mark.parametrize(
    ("spec", "groups"),
    [
        ({"cpu": "900m"}, ["small"]),
        ({"cpu": "3"}, ["big"]),
        ({"cpu": "9"}, []),
        ({"nodeSelector": {"pool": "big"}}, ["big"]),
        ({"nodeSelector": {"kubernetes.io/os": "linux"}}, []),
        ({"nodeSelector": {"hcloud/node-group": "batch"}}, []),
        ({"nodeSelector": {"hcloud/node-group": "batch"}, "tolerations": [TAINT]}, ["batch"] * 2),
        ({"cpu": "1m", "ports": [{"hostPort": 80}]}, ["small"] * 2),
        (
            {"cpu": "1m", "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [APART]}}},
            ["small"] * 2,
        ),
    ],
)
def test_two_pods_get_the_servers_that_suit_them(world, spec, groups):
    world.start("--nodes=0:2:cx43:fsn1:big", SMALL, "--nodes=0:2:cx23:fsn1:batch")
    world.add_pod("a", **spec)
    world.add_pod("b", **spec)
    assert world.after(2, 2) == groups


@pytest.mark.parametrize("spec", [{"owner": None}, {"volumes": [{"name": "v", "emptyDir": {}}]}, {}])
def test_a_pod_that_cannot_be_moved_keeps_its_node(world, spec):
    world.start(SMALL)
    world.add_pod("a")
    world.add_pod("b")
    world.after(2)
    first, second = world.join()
    world.add_pod("a", nodeName=first)
    world.add_pod("b", cpu="1m", nodeName=second, **spec)
    if not spec:
        budget = {"spec": {"selector": {}}, "status": {"disruptionsAllowed": 0}}
        world.budgets.append({"metadata": {"namespace": "default"}, **budget})
    assert len(world.after(2, 41, 6, 2)) == 2 and "b" in world.pods


def test_a_group_is_kept_at_its_minimum(world):
    world.start("--nodes=1:2:cx23:fsn1:small")
    assert world.after(2) == []
    world.start("--nodes=1:2:cx23:fsn1:small", "--enforce-node-group-min-size")
    assert world.after(2, 2) == ["small"]
    joined = world.join()
    world.after(2, 41, 6, 2)
    assert [server["name"] for server in world.servers()] == joined


def test_a_server_whose_node_lacks_its_id_is_deleted(world):
    world.start(SMALL)
    world.add_pod("a")
    world.after(2)
    world.join(provider_id="")
    world.pods.clear()
    assert world.after(2, 299) == ["small"]
    assert world.after(2) == []


def test_it_backs_off_from_a_type_that_is_sold_out(world):
    world.start(SMALL)
    world.add_pod("a")
    with world.home.edit("faults") as faults:
        faults["soldOut"] = ["cx23"]
    assert world.after(2) == []
    scale_up = world.status()["scaleUp"]
    assert (scale_up["status"], scale_up["backoffInfo"]["errorCode"]) == ("Backoff", "cloudProviderError")
    assert scale_up["backoffInfo"]["errorMessage"].endswith(
        "could not create server type cx23 in region fsn1: error during placement (resource_unavailable)"
    )
    with world.home.edit("faults") as faults:
        faults.clear()
    assert world.after(29) == []
    assert world.after(2) == ["small"]
