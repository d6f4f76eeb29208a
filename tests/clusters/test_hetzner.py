"""Day one on Hetzner: three control planes and two workers, from `bin/sandbox up` to `destroy`."""

import os
import shutil
import subprocess

import pytest

from tests.support import manual
from tests.support.cluster import Cluster
from tests.support.stack import GONE, ROOT, edited, eventually
from tests.support.stacks import HETZNER
from tools.sandbox.world import network

pytestmark = pytest.mark.cluster

CLUSTER_STEPS = {
    f"updated dev-{step}"
    for step in ("remove-stale-members", "wait-for-nodes", "remove-nodes", "upgrade-core-addons", "verify")
} | {"updated cluster-settings"}

CONTROL_PLANE = "node-role.kubernetes.io/control-plane:NoSchedule"
POOLS = {"pools.general.count": 1, "pools.arm": {"count": 1, "serverType": "cax11", "image": "ubuntu-26.04"}}


def sandbox(cluster, *words):
    environment = {**os.environ, "KEELYARD_SANDBOX": str(cluster.home.path)}
    result = subprocess.run(
        [ROOT / "bin/sandbox", *words], env=environment, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def cluster(workspace):
    cluster = Cluster(workspace, edited(HETZNER, POOLS))
    cluster.first_preview = sandbox(cluster, "preview", cluster.write())
    cluster.first_up = sandbox(cluster, "up", cluster.write())
    print(cluster.first_up)
    return cluster


def test_nodes_are_ready_with_their_roles(cluster):
    cluster.assert_matches_file()
    assert len(cluster.get("nodes", "-l", "node-role.kubernetes.io/worker")["items"]) == 2
    assert cluster.taints("dev-control-2") == {CONTROL_PLANE}


def test_a_pod_reaches_another_node_and_cluster_dns(cluster):
    cluster.deploy_page()
    one, other = cluster.get("pods", "-l", "app=hello")["items"]
    assert one["spec"]["nodeName"] != other["spec"]["nodeName"]
    fetch = ("exec", one["metadata"]["name"], "--", "wget", "-qO-", "-T", "5")
    assert other["metadata"]["name"] in cluster.kubectl(*fetch, f"http://{other['status']['podIP']}:8080")
    assert "Hello" in cluster.kubectl(*fetch, "http://hello.default.svc.cluster.local")


def test_the_domain_serves_https_and_the_pod_sees_the_client(cluster):
    assert "Hello from hello-" in cluster.first_up
    assert "to 203.0.113.7 over https" in cluster.page()
    assert cluster.outputs()["ingressAddress"] in cluster.run("getent", "hosts", "example.com").stdout
    assert not cluster.works(
        "curl", "-fs", "--resolve", f"other.test:443:{cluster.outputs()['ingressAddress']}", "https://other.test"
    )


def test_http_redirects_and_the_sticky_cookie_is_set(cluster):
    assert "location: https://hello.example.com/" in cluster.page("-I", "http://hello.example.com").lower()
    assert "set-cookie: hclbsticky=" in cluster.page("-i", "https://hello.example.com").lower()


def test_only_the_balancer_reaches_the_ingress_ports(cluster):
    worker = cluster.outputs()["nodes"]["dev-general-1"]["address"]
    assert cluster.ssh("dev-control-1", f"curl -s -m 3 http://{worker}:10254/healthz") == "OK"
    cluster.ssh("dev-control-1", f"curl -s -m 3 -H 'X-Forwarded-For: 1.2.3.4' http://{worker}", succeeds=False)
    pod = cluster.get("pods", "-l", "app=hello", "--field-selector", "spec.nodeName=dev-general-1")["items"][0]
    said = cluster.run(
        "kubectl", "exec", pod["metadata"]["name"], "--", "wget", "-T", "3", f"http://{worker}", succeeds=False
    )
    assert "refused" in said.text


def test_ssh_and_the_api_are_closed_outside_admin_cidrs(cluster):
    gateway = cluster.outputs()["natAddress"]
    connect = "import socket, sys; socket.create_connection((sys.argv[1], sys.argv[2]), 2, (sys.argv[3], 0))"
    for port in ("22", "6443"):
        assert cluster.works("python3", "-c", connect, gateway, port, "203.0.113.7")
        assert not cluster.works("python3", "-c", connect, gateway, port, network.STRANGER)
    (balancer,) = (item for item in cluster.at_hetzner("LoadBalancer") if item["name"] == "dev-api")
    assert not cluster.works("python3", "-c", connect, balancer["ipv4"], "6443", "203.0.113.7")


def test_packages_come_through_the_nat(cluster):
    log = (cluster.home.path / "requests.log").read_text().splitlines()
    assert {line.split()[0] for line in log if "kubelet_1.34.3" in line} == {cluster.outputs()["natAddress"]}
    assert "kubelet" in cluster.ssh("dev-general-1", "apt-mark showhold")
    download = "cd $(mktemp -d) && timeout 8 apt-get download conntrack"
    cluster.ssh("dev-general-1", download)
    cluster.inside("delete_at_hetzner", "NetworkRoute", {})
    cluster.ssh("dev-general-1", download, succeeds=False)
    assert "created cluster-gateway" in cluster.up("--refresh").changes
    cluster.ssh("dev-general-1", download)


def test_the_tutorials_lines_give_kubectl_and_ssh(cluster, tmp_path):
    lines = manual.marked("docs/tutorial-hetzner.md", "access")
    (tmp_path / "bin").symlink_to(ROOT / "bin")
    script = f"cd {tmp_path}; unset KUBECONFIG\n{lines}kubectl get nodes -o name"
    said = cluster.run("bash", "-ec", script).stdout.splitlines()
    assert {"dev-control-1", "Nothing is wrong.", "node/dev-arm-1"} < set(said)


def test_the_route_survives_a_dhcp_renewal(cluster):
    cluster.ssh("dev-general-1", "networkctl renew enp7s0; ip route del default; networkctl reconfigure enp7s0")
    eventually(
        lambda: cluster.works(
            "ssh", "dev-general-1", "curl -fs -m 3 https://pkgs.k8s.io/core:/stable:/v1.34/deb/Release.key"
        ),
        30,
    )


def test_the_first_preview_lists_every_addon(cluster):
    made = [
        r["urn"].split("$")[-1].replace("::", " ") for r in cluster.resources() if r["type"].startswith("kubernetes:")
    ]
    assert len(made) > 15
    assert [name for name in made if name not in cluster.first_preview] == []


def test_a_second_up_from_another_clone_changes_nothing(cluster, tmp_path):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "tests")
    clone = Cluster(
        cluster.workspace, cluster.settings, project=shutil.copytree(ROOT, tmp_path / "clone", ignore=ignored)
    )
    assert clone.up("--expect-no-changes", env={"TZ": "Pacific/Kiritimati"}).changes == set()
    assert clone.steps == []


def test_labels_and_taints_touch_only_their_nodes(cluster):
    def edit(changes):
        touched = cluster.edit(changes).up().changes
        assert all("dev-arm-1" in change or change in CLUSTER_STEPS for change in touched), touched

    edit({"pools.arm.labels": {"tier": "batch"}, "pools.arm.taints": ["a=b:NoSchedule", "c:PreferNoSchedule"]})
    assert cluster.get("node", "dev-arm-1")["metadata"]["labels"]["tier"] == "batch"
    assert cluster.taints("dev-arm-1") == {"a:NoSchedule", "c:PreferNoSchedule"}

    cordon = "node.kubernetes.io/unschedulable:NoSchedule"
    cluster.kubectl("cordon", "dev-arm-1")
    edit({"pools.arm.labels": GONE, "pools.arm.taints": ["a=new:NoSchedule"]})
    assert "tier" not in cluster.get("node", "dev-arm-1")["metadata"]["labels"]
    eventually(lambda: cluster.taints("dev-arm-1") == {"a:NoSchedule", cordon}, 20)

    edit({"pools.arm.taints": GONE})
    eventually(lambda: cluster.taints("dev-arm-1") == {cordon}, 20)
    assert cluster.get("node", "dev-arm-1")["spec"]["unschedulable"]
    cluster.kubectl("uncordon", "dev-arm-1")


@pytest.mark.long
def test_control_planes_keep_their_own_taint(cluster):
    cluster.edit({"pools.control.taints": ["x:PreferNoSchedule"]}).up()
    assert cluster.taints("dev-control-1") == {CONTROL_PLANE, "x:PreferNoSchedule"}
    cluster.edit({"pools.control.taints": GONE}).up()
    assert cluster.taints("dev-control-1") == {CONTROL_PLANE}


def test_everything_comes_back_after_a_power_cut(cluster):
    machines = cluster.machines()
    cluster.set_faults(metadataDown=True)  # the gateway must know its private card without it
    for action in ("kill", "start"):
        for name in machines:
            sandbox(cluster, action, name)
    eventually(lambda: len(cluster.ready_nodes()) == 5, 180)
    assert "Hello" in cluster.page()
    cluster.ssh("dev-general-1", "curl -fs -m 5 https://pkgs.k8s.io/core:/stable:/v1.34/deb/Release.key")
    assert "reject" in cluster.ssh("dev-general-1", "nft list table inet keelyard")


def test_destroy_works_with_every_node_off_and_leaves_nothing(cluster):
    for name in cluster.machines():
        cluster.inside("kill", name)
    sandbox(cluster, "exec", "--", "pulumi", "destroy", "--yes")
    assert (cluster.at_hetzner(), cluster.machines(), cluster.resources()) == ([], set(), [])
    assert cluster.run("ip", "netns").stdout == ""
