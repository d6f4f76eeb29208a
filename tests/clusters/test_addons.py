"""Every add-on on a real cluster on Hetzner, and the ways by which clients reach it."""

import json

import pytest
import yaml

from components.pins import PINS
from tests.support import workloads
from tests.support.cluster import QUICK, WAY_OUT, Cluster
from tests.support.stack import GONE, edited, eventually
from tests.support.stacks import SMALL
from tools.sandbox import demo
from tools.sandbox.api.hetzner import TOKEN

pytestmark = [pytest.mark.cluster, pytest.mark.long]

ADDONS = {"csi": True, "cloudController": True, "localPath": True, "metricsServer": False}
CLAIM = """
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {storageClassName: local-path, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: writer}
spec:
  containers:
    - name: a
      image: busybox:1.37
      command: [sh, -c, "echo kept >/data/file; sleep 999"]
      volumeMounts: [{name: d, mountPath: /data}]
  volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]
"""


@pytest.fixture(scope="module")
def cluster(workspace):
    own = {"addons": ADDONS, "pools.general.count": 2, "ingress.controller": "nginx"}
    cluster = Cluster(workspace, edited(SMALL, {**QUICK, **own}))
    cluster.up()
    cluster.deploy_page()
    return cluster


def test_the_cloud_controller_is_told_each_nodes_server_and_the_projects_network(cluster):
    """The stand-in takes any, and the real one deletes a Node whose server it can't find."""
    servers = {server["name"]: f"hcloud://{server['id']}" for server in cluster.at_hetzner("Server")}
    for name, node in cluster.nodes().items():
        assert node["spec"]["providerID"] == servers[name]
        assert "--cloud-provider=external" in cluster.flags_of(name, "/usr/bin/kubelet")
        assert not [taint for taint in cluster.taints(name) if "uninitialized" in taint]
    (network,) = cluster.at_hetzner("Network")
    settings = cluster.kubectl("exec", "-n", "kube-system", "deploy/hcloud-controller", "--", "env")
    assert {f"HCLOUD_TOKEN={TOKEN}", f"HCLOUD_NETWORK={network['id']}"} <= set(settings.split())
    cluster.kubectl("rollout", "status", "-n", "kube-system", "deploy/coredns", "--timeout=60s")


def test_hetzners_volumes_are_the_default_class(cluster):
    assert "hcloud-volumes (default)" in cluster.kubectl("get", "storageclasses")
    assert "local-path (default)" not in cluster.kubectl("get", "storageclasses")


def test_a_local_volume_is_made_on_the_node(cluster):
    cluster.apply(CLAIM)
    eventually(lambda: cluster.works("kubectl", "exec", "writer", "--", "cat", "/data/file"))
    assert cluster.ssh(cluster.get("pod", "writer")["spec"]["nodeName"], "cat /var/lib/local-path/*/file") == "kept\n"


def assert_clients_are_told_apart_behind_the_balancer(cluster):
    """On a second page, which shows its request's headers."""
    cluster.apply(demo.manifest("example.com").replace("hello", "guarded").replace('echo "Hello', 'env; echo "Hello'))
    url, allow = "https://guarded.example.com", "nginx.ingress.kubernetes.io/whitelist-source-range"
    cluster.kubectl("annotate", "--overwrite", "ingress/guarded", f"{allow}=192.0.2.1/32")
    claiming = ("curl", "-s", "-o", "/dev/null", "-w", "%{http_code}", "-H", "X-Forwarded-For: 192.0.2.1", url)
    eventually(lambda: cluster.run(*claiming, succeeds=None).stdout == "403")
    cluster.kubectl("annotate", "--overwrite", "ingress/guarded", f"{allow}=203.0.113.7/32")
    seen = cluster.page("-H", "X-Forwarded-Host: made-up.example.org", url)
    assert "HTTP_HOST=guarded.example.com" in seen
    assert "made-up" not in seen
    public = {"ingress": [{"ip": cluster.outputs()["ingressAddress"]}]}
    eventually(lambda: cluster.get("ingress", "guarded")["status"]["loadBalancer"] == public)
    cluster.kubectl("delete", "ingress/guarded", "deployment/guarded")


def test_nginx_behind_the_https_balancer(cluster):
    assert_clients_are_told_apart_behind_the_balancer(cluster)


def test_switching_to_traefik_keeps_ingresses_served(cluster):
    cluster.page()
    with cluster.under_load():
        cluster.edit({"ingress.controller": "traefik"}).up()
    images = cluster.kubectl("get", "pods", "-n", "ingress-nginx", "-o", "jsonpath={..spec.containers[*].image}")
    assert set(images.split()) == {PINS.images["traefik"]}
    assert "to 203.0.113.7 over https" in cluster.page()
    cluster.assert_settled(refreshed=True)


def test_traefik_behind_the_https_balancer(cluster):
    assert_clients_are_told_apart_behind_the_balancer(cluster)


def test_traefik_is_not_healthy_before_it_can_read_the_ingresses(cluster):
    def status(*words):
        return cluster.ssh(node, f"curl -s -o /dev/null -w '%{{http_code}}' {' '.join(words)} || true")

    def running():
        pods = cluster.get("pods", *selection)["items"]
        return [
            pod for pod in pods if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]
        ]

    node = "dev-general-1"
    selection = ("-n", "ingress-nginx", "--field-selector", f"spec.nodeName={node}")
    chain = "add table ip late; add chain ip late out { type filter hook output priority -300; }"
    rule = "add rule ip late out ip daddr 10.96.0.1 tcp flags syn drop"  # as before kube-proxy has started
    cluster.ssh(node, f"nft '{chain}; {rule}'")
    cluster.kubectl("delete", "pods", *selection)
    eventually(running)
    assert status("--retry 5 --retry-delay 1 --retry-connrefused localhost:10254/healthz") == "000"
    cluster.ssh(node, "nft delete table ip late")
    eventually(lambda: status("-H Host:hello.example.com localhost") == "200")


def documented_service():
    """The docs' own, in front of the page in place of a database."""
    service = edited(yaml.safe_load(workloads.example("hetzner.md", "service")), {"spec.selector.app": "hello"})
    service["spec"]["ports"][0]["targetPort"] = 8080
    return service


def test_a_domain_and_a_port_come_and_go_while_the_first_domain_answers(cluster):
    cluster.apply(documented_service())
    cluster.kubectl("create", "ingress", "second", "--class=nginx", "--rule=hello.example.org/*=hello:80")
    cluster.page()
    address, first = cluster.outputs()["ingressAddress"], cluster.at_hetzner("ManagedCertificate")
    port = f"http://{address}:5432"
    second = ("--resolve", f"hello.example.org:443:{address}", "https://hello.example.org")

    def assert_both_are_closed():
        assert cluster.run("curl", "-sS", "-m", "5", port, succeeds=False).status == 7  # no connection
        assert cluster.run("curl", "-sS", "-m", "5", *second, succeeds=False).status == 60  # the wrong certificate
        assert not cluster.works("getent", "hosts", "hello.example.org")

    assert_both_are_closed()
    with cluster.under_load():
        cluster.edit({"hetzner.domain": ["example.org", "example.com"], "hetzner.ports": {5432: 30432}}).up()
        assert "to 203.0.113.7 over https" in cluster.page("https://hello.example.org")
        assert "Hello from hello-" in cluster.page(port)
        cluster.edit({"hetzner.domain": "example.com", "hetzner.ports": GONE}).up()
    assert_both_are_closed()
    assert cluster.at_hetzner("ManagedCertificate") == first


def test_the_gateway_gets_a_new_address_and_no_node_restarts(cluster):
    old, boots = cluster.outputs()["natAddress"], {node: cluster.boot_id(node) for node in cluster.nodes()}
    flannel = cluster.get("daemonset", "-n", "kube-flannel", "flannel")["metadata"]["uid"]
    # A new add-on in the same run meets the API at its new address, maybe before the certificate names that.
    cluster.edit({"hetzner.addressRotation": 1, "addons.metricsServer": True}).up()
    new = cluster.outputs()["natAddress"]
    assert [address["ipAddress"] for address in cluster.at_hetzner("PrimaryIp")] == [new] != [old]
    assert new in cluster.kubectl("config", "view", "--minify")
    cluster.assert_matches_file()
    assert {node: cluster.boot_id(node) for node in boots} == boots
    assert cluster.get("daemonset", "-n", "kube-flannel", "flannel")["metadata"]["uid"] == flannel
    cluster.ssh("dev-general-1", WAY_OUT)
    cluster.assert_settled()


def test_metrics_come_from_verified_kubelets(cluster):
    eventually(lambda: cluster.run("kubectl", "top", "nodes", "--no-headers", succeeds=None).stdout.count("Mi") == 3)
    assert "--kubelet-insecure-tls" not in json.dumps(cluster.get("deploy", "-n", "kube-system", "metrics-server"))


def test_without_a_domain_tcp_passes_through_with_the_clients_address(cluster):
    address = cluster.outputs()["ingressAddress"]
    cluster.edit({"hetzner.domain": GONE}).up()
    assert "to 203.0.113.7 over http\n" in cluster.page("-H", "Host: hello.example.com", f"http://{address}")
    assert "over https" in cluster.page(
        "-k", "--resolve", f"hello.example.com:443:{address}", "https://hello.example.com"
    )
