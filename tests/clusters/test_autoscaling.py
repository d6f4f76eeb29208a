"""A pool at Hetzner that grows and shrinks, from the edit that adds it to a destroy with every node dead."""

import json
import re

import pytest

from tests.support.autoscaled import GROUP, POOL, AutoscaledCluster, autoscaled_servers, call_hetzner, load, order
from tests.support.cluster import NO_UPDATES
from tests.support.stack import GONE, edited, eventually
from tests.support.stacks import SMALL
from tools.sandbox.hetzner.project import Project

pytestmark = [pytest.mark.cluster, pytest.mark.long]

CONTROL, WORKER = "dev-control-1", "dev-general-1"
PRIVATE = {"public_net": {"enable_ipv4": False, "enable_ipv6": False}}


@pytest.fixture(scope="module")
def cluster(workspace):
    settings = {"addons.localPath": True, "pools.burst": {**POOL, "sysctls": {"net.ipv4.ip_default_ttl": "77"}}}
    cluster = AutoscaledCluster(workspace, edited(SMALL, NO_UPDATES | settings))
    cluster.up()
    return cluster


def test_pods_that_do_not_fit_bring_the_pool_from_0_to_2(cluster):
    assert autoscaled_servers(cluster) == {}
    assert cluster.carry_load(2) == autoscaled_servers(cluster).keys()
    assert cluster.kubectl("logs", "deployment/load") == "working\n"  # the API accepts the kubelet's certificate


def test_they_have_the_pools_settings_and_serve_ingress(cluster):
    (balancer,) = (one for one in cluster.at_hetzner("LoadBalancer") if one["name"] == "dev-ingress")
    targets = {server["name"] for server in Project(cluster.home.read("hetzner")).targets(balancer)}
    assert targets == {WORKER, *autoscaled_servers(cluster)}
    for name, server in autoscaled_servers(cluster).items():
        node = cluster.nodes()[name]
        labels = {"tier": "burst", "keelyard/pool": "burst", "topology.kubernetes.io/region": "fsn1"}
        assert labels.items() <= node["metadata"]["labels"].items()
        assert node["spec"]["providerID"] == f"hcloud://{server['id']}"
        assert "burst:NoSchedule" in cluster.taints(name)
        assert cluster.on_machine(name, "cat /proc/sys/net/ipv4/ip_default_ttl").stdout == "77\n"
        assert not server["ipv4Address"]
        assert "PRIVATE" not in server["userData"] and len(server["userData"]) < 400
        cluster.on_machine(name, "test ! -e /etc/kubernetes/pki/ca.key")
        health = f"curl -fs -m 3 http://{server['networks'][0]['ip']}:10254/healthz"
        eventually(lambda health=health: cluster.works("ssh", CONTROL, health))


def test_a_local_volume_is_not_made_on_them(cluster):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    cluster.apply({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec})
    pod = load(1)["spec"]["template"]["spec"]
    pod["containers"][0]["resources"] = {}
    pod["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    manifest = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "keeper"}, "spec": pod}
    cluster.apply(manifest)
    eventually(lambda: "didn't find available persistent volumes" in json.dumps(cluster.get("pod", "keeper")))
    cluster.kubectl("delete", "pod", "keeper")
    cluster.apply({**manifest, "spec": {**pod, "nodeSelector": {}}})
    assert eventually(lambda: cluster.get("pod", "keeper")["spec"].get("nodeName")) == WORKER
    cluster.kubectl("delete", "pod/keeper", "pvc/data", "--wait=false")


def test_a_server_that_nobody_asked_for_cannot_join(cluster):
    """It is in the network, and has a real one's user data and form of name."""
    real = next(iter(autoscaled_servers(cluster).values()))
    network, name = int(cluster.outputs()["networkId"]), f"{real['labels'][GROUP]}-abc"
    stranger = order(cluster, name, {}, user_data=real["userData"], networks=[network], **PRIVATE)
    eventually(lambda: cluster.on_machine(name, "test -e /run/cloud-init/result.json", None).status == 0)
    asking = "curl -sk -m 5 -o /dev/null -w %{http_code} -X POST https://10.0.0.3:6443/api/v1/nodes"
    assert cluster.on_machine(name, asking).stdout == "403"

    # Meanwhile, neither a run nor `status` takes the real ones for strays.
    said = cluster.up("--expect-no-changes").text
    assert "Ready: dev" in said
    assert cluster.status().status == 0, cluster.status().text
    assert cluster.burst_nodes().keys() == cluster.loaded_nodes()
    cluster.on_machine(name, "test ! -e /var/log/keelyard")
    call_hetzner(cluster, "DELETE", f"/servers/{stranger['id']}")


def test_the_pool_shrinks_to_0_when_the_pods_go(cluster):
    cluster.apply(load(0))
    eventually(lambda: not autoscaled_servers(cluster), 900)
    eventually(lambda: not cluster.burst_nodes(), 30)
    cluster.assert_matches_file()


def test_a_sold_out_type_shows_in_status(cluster):
    cluster.set_faults(soldOut=["cpx22"])
    cluster.apply(load(1))
    signs = ("Hetzner lists cpx22 as sold out in fsn1", "could not add a server to dev-burst-fsn1-")
    eventually(lambda: all(sign in cluster.status().text for sign in signs))
    assert ", as the type is sold out" in cluster.status().text
    cluster.set_faults()


def test_a_new_kubelet_setting_replaces_its_server(cluster):
    (old,) = cluster.carry_load(1)
    said = cluster.edit({"pools.burst.kubelet.maxPods": 55}).up().text
    assert "Replace: the autoscaled servers dev-burst-fsn1-" in said
    (new,) = autoscaled_servers(cluster)
    assert new != old
    assert {name: node["status"]["capacity"]["pods"] for name, node in cluster.burst_nodes().items()} == {new: "55"}
    eventually(lambda: cluster.loaded_nodes() == {new})


def test_a_successor_that_cannot_join_is_deleted_and_the_old_one_stays(cluster):
    before = autoscaled_servers(cluster).keys()
    said = cluster.edit({"pools.burst.packages": ["nonesuch"]}).up(succeeds=False).text
    assert "which was not touched" in said and "no package nonesuch" in said
    assert autoscaled_servers(cluster).keys() == before == cluster.loaded_nodes()
    cluster.edit({"pools.burst.packages": GONE}).up()
    assert autoscaled_servers(cluster).keys() == before


def test_removing_the_pool_leaves_nothing_of_it(cluster):
    said = cluster.edit({"pools.burst": GONE}).up().text
    assert "Delete: the autoscaled servers dev-burst-fsn1-" in said
    assert autoscaled_servers(cluster) == {}
    cluster.assert_matches_file()
    kinds = "deployments,configmaps,secrets,leases,serviceaccounts,roles,clusterroles"
    names = cluster.kubectl("get", kinds, "-n", "kube-system", "-o", "name").split()
    assert [name for name in names if re.search(r"(cluster|keelyard)-autoscaler|joiner|/hcloud$", name)] == []
    cluster.ssh(CONTROL, "! find /var/lib/keelyard /etc/systemd -type f -path '*joiner*' | grep .")


def test_destroy_with_every_node_dead_leaves_no_server_but_another_clusters(cluster):
    cluster.apply(load(0))
    cluster.edit({"pools.burst": {"autoscale": {"min": 1, "max": 2}}}).up()
    assert len(cluster.burst_nodes().keys() & cluster.ready_nodes()) == 1
    assert "Delete: every autoscaled server" in cluster.run("keelyard", "preview", "--destroy").text
    order(cluster, "prod-burst-fsn1-abcdef-1", {GROUP: "prod-burst-fsn1-abcdef"})
    for name in cluster.machines():
        cluster.inside("kill", name)
    cluster.destroy()
    assert [one["name"] for one in cluster.at_hetzner()] == ["prod-burst-fsn1-abcdef-1"]
