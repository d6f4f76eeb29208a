"""A small team's work, added to a running cluster on a LAN, and taken away again."""

import json

import pytest

from tests.support import registry, workloads
from tests.support.cluster import Cluster
from tests.support.stack import GONE, edited, eventually
from tests.support.stacks import PROXMOX
from tools.sandbox.internet import authority

pytestmark = [pytest.mark.cluster, pytest.mark.long]

INGRESS, CONTROL_PLANE, WORKERS = "192.168.1.9", "192.168.1.11", ["dev-general-1", "dev-general-2"]
PRIVATE_IMAGE = f"{registry.HOST}/library/busybox:1.37"
POLICY = """
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-friends}
spec:
  podSelector: {matchLabels: {app: database}}
  ingress: [{from: [{podSelector: {matchLabels: {app: friend}}}]}]
"""
MANIFESTS = """
{apiVersion: example.com/v1, kind: Coupon, metadata: {name: spring, namespace: shop}}
---
{apiVersion: v1, kind: Secret, metadata: {name: till, namespace: shop}, stringData: {TILL: canary-in-a-secret}}
"""
SETTINGS = {
    "kubernetes.networkPolicy": True,
    "kubernetes.exposeMetrics": True,
    "kubernetes.kubeProxy": {"iptables": {"minSyncPeriod": "2s"}},
    "loadBalancer": {"addresses": "192.168.1.200-192.168.1.220"},
    "ingress.gatewayApi": True,
}


@pytest.fixture(scope="module")
def cluster(workspace):
    pair = authority.issue(["*.example.com"])
    tls = {"certificate": pair, "key": pair[pair.index("-----BEGIN PRIVATE") :]}
    ingress = {"controller": "traefik", "virtualIp": INGRESS, "defaultCertificate": tls}
    own = {"pools.control.count": 1, "ingress": ingress, "kubernetes.networkPolicy": False}
    cluster = Cluster.serving(workspace, edited(PROXMOX, own))
    for name, node in (("database", WORKERS[0]), ("friend", WORKERS[1]), ("stranger", WORKERS[1])):
        cluster.apply(workloads.pod(name, node))
    cluster.kubectl("wait", "--for=condition=Ready", "pod/database", "pod/friend", "pod/stranger", "--timeout=90s")
    cluster.apply(POLICY)
    return cluster


def who_reaches_the_database(cluster):
    url = f"http://{cluster.get('pod', 'database')['status']['podIP']}/hosts"
    return {p for p in ("friend", "stranger") if cluster.works("kubectl", "exec", p, "--", "wget", "-qT2", "-O-", url)}


def page_of(cluster, name, port=443):
    url = f"{'https' if port == 443 else 'http'}://{name}.example.com"
    return cluster.page("--resolve", f"{name}.example.com:{port}:{INGRESS}", url)


def kube_proxys_settings(cluster):
    return cluster.run("ssh", WORKERS[0], "curl -s http://127.0.0.1:10249/configz", succeeds=None).stdout


def test_a_policy_that_nothing_enforces_is_named(cluster):
    assert who_reaches_the_database(cluster) == {"friend", "stranger"}
    assert "Nothing enforces default/only-friends" in cluster.run("keelyard", "status", succeeds=False).text
    assert "Nothing enforces default/only-friends" in cluster.preview().text


def test_one_edit_adds_it_all_and_the_policy_holds_across_nodes(cluster):
    assert "Nothing enforces" not in cluster.edit(SETTINGS).preview().text
    cluster.up()
    eventually(lambda: who_reaches_the_database(cluster) == {"friend"}, 30)
    cluster.run("keelyard", "status")
    assert '"MinSyncPeriod":"2s"'.lower() in kube_proxys_settings(cluster).lower()
    cluster.assert_settled(refreshed=True)


def test_the_documented_policy_lets_ingress_in_from_another_node(cluster):
    fetch = ("ssh", WORKERS[1], f"curl -fsm2 http://{cluster.get('pod', 'database')['status']['podIP']}/hosts")
    assert not cluster.works(*fetch)
    cluster.apply(workloads.example("addons.md", "from-ingress"))
    eventually(lambda: cluster.works(*fetch), 30)
    assert who_reaches_the_database(cluster) == {"friend"}
    cluster.kubectl("delete", "networkpolicy", "from-ingress")


def test_both_classes_of_ingress_and_a_route_are_served(cluster):
    cluster.kubectl("create", "ingress", "own", "--class=traefik", "--rule=own.example.com/*=hello:80")
    cluster.apply(workloads.example("ingress.md", "route"))
    for name in ("hello", "own", "route"):
        assert "over https" in page_of(cluster, name)
        assert "over http\n" in page_of(cluster, name, 80)
    assert not cluster.works("curl", "-fs", "-H", "Host: own.example.com", f"http://{INGRESS}:10254")


def test_all_four_components_can_be_scraped_at_the_nodes_own_address_only(cluster):
    cluster.kubectl("create", "serviceaccount", "prometheus")
    cluster.kubectl("create", "clusterrole", "metrics", "--verb=get", "--non-resource-url=/metrics")
    cluster.kubectl("create", "clusterrolebinding", "m", "--clusterrole=metrics", "--serviceaccount=default:prometheus")
    token = ("-H", f"Authorization: Bearer {cluster.kubectl('create', 'token', 'prometheus').strip()}")
    for port, metric in ((2381, "etcd_server_has_leader"), (10249, "kubeproxy_sync_proxy_rules")):
        assert metric in cluster.page(f"http://{CONTROL_PLANE}:{port}/metrics")
        assert not cluster.works("curl", "-fs", f"http://192.168.1.10:{port}/metrics")  # its other address
    for port, metric in ((10257, "node_collector_zone_size"), (10259, "scheduler_pending_pods")):
        assert metric in cluster.page("-k", *token, f"https://{CONTROL_PLANE}:{port}/metrics")
        assert not cluster.works("curl", "-fsk", f"https://{CONTROL_PLANE}:{port}/metrics")


def test_a_setting_that_ends_kube_proxy_is_taken_back(cluster):
    said = cluster.edit({"kubernetes.kubeProxy.featureGates": {"NoSuchGate": True}}).up(succeeds=False).text
    assert "unrecognized feature gate: NoSuchGate" in said
    eventually(lambda: cluster.works("keelyard", "status"))
    cluster.edit({"kubernetes.kubeProxy.featureGates": GONE})


def test_a_chart_pulls_a_private_image_and_no_secret_shows(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("apps")
    (folder / "shop.yaml").write_text(MANIFESTS)
    chart = {**workloads.publish_chart(cluster), "values": {"image": PRIVATE_IMAGE, "password": "canary-in-values"}}
    with registry.running(cluster) as (ca, login):
        login.write_text("ci:canary's $(first) login")
        entry = {"username": "ci", "password": "canary's $(first) login", "caCertificate": ca}
        apps = {"manifests": [str(folder)], "charts": {"shop": chart}}
        said = cluster.edit({"kubernetes.registries": {registry.HOST: entry}, "apps": apps}).up("--diff").text
        seen = cluster.kubectl("exec", "-n", "shop", "deploy/shop", "--", "env").split()
        assert {"PASSWORD=canary-in-values", "TILL=canary-in-a-secret"} <= {*seen}
        cluster.kubectl("get", "-n", "shop", "coupon/spring", "configmap/from-a-hook")
        logs = cluster.ssh(WORKERS[0], "sudo sh -c 'cat /var/log/keelyard/*'")
        assert "canary" not in said + logs + json.dumps(cluster.resources())
        cluster.assert_settled()

        login.write_text("ci:second")
        cluster.apply(workloads.pod("late", WORKERS[0], PRIVATE_IMAGE))
        eventually(lambda: "401 Unauthorized" in cluster.kubectl("get", "events"))
        cluster.edit({"kubernetes.registries": {registry.HOST: {**entry, "password": "second"}}}).up()
        cluster.kubectl("wait", "--for=condition=Ready", "pod/late", "--timeout=90s")


def test_an_address_outlives_the_node_that_answers_for_it(cluster):
    cluster.kubectl(
        "expose", "deployment/hello", "--name=out", "--type=LoadBalancer", "--port=81", "--target-port=8080"
    )
    assert "Hello" in cluster.page("http://192.168.1.200:81")
    (status,) = eventually(lambda: cluster.get("servicel2statuses", "-n", "metallb-system")["items"])
    cluster.inside("kill", status["status"]["node"])
    assert "Hello" in cluster.page("http://192.168.1.200:81")
    cluster.inside("start", status["status"]["node"])
    eventually(lambda: cluster.works("keelyard", "status"), 240)


def test_it_can_all_be_taken_away_and_the_data_stays(cluster):
    eventually(lambda: who_reaches_the_database(cluster) == {"friend"})
    cluster.edit(dict.fromkeys([*SETTINGS, "kubernetes.registries", "apps"], GONE))
    cluster.edit({"kubernetes.networkPolicy": False}).up()
    assert who_reaches_the_database(cluster) == {"friend", "stranger"}
    assert '"MinSyncPeriod":"1s"'.lower() in kube_proxys_settings(cluster).lower()
    left = "sudo iptables-save | grep -c KUBE-ROUTER; sudo find /etc -name registries.json -o -name keelyard.crt"
    assert cluster.ssh(WORKERS[0], left) == "0\n"
    eventually(lambda: not cluster.works("curl", "-fs", f"http://{CONTROL_PLANE}:2381/metrics"))
    assert cluster.get("deployments", "-n", "shop")["items"] == []
    cluster.kubectl("get", "httproute/hello", "namespace/shop", "crd/coupons.example.com")
    assert "Hello" in page_of(cluster, "hello")
    cluster.assert_settled()
