"""A cluster with the second release's defaults gets today's, and then no mistake costs it any data."""

import pytest

from tests.support import manual, released
from tests.support.cluster import Cluster
from tests.support.stack import ROOT, edited, eventually
from tests.support.stacks import SMALL

pytestmark = [pytest.mark.cluster, pytest.mark.long]

CONTROL, WORKER = "dev-control-1", "dev-general-1"
APP = """
{apiVersion: v1, kind: Namespace, metadata: {name: NAME}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: NAME}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: writer, namespace: NAME}
spec:
  nodeSelector: {kubernetes.io/hostname: NODE}
  terminationGracePeriodSeconds: 0
  containers:
    - name: a
      image: busybox:1.37
      command: [sh, -c, "echo started >>/data/log; sleep 9999"]
      volumeMounts: [{name: data, mountPath: /data}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
"""
POLICY = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "spec": {"podSelector": {}}}
ON_THE_HOST = ("run", "-n", "shop", "--image=busybox:1.37", '--overrides={"spec": {"hostPID": true}}')
TEAM = {"users.team": {"role": "edit", "namespaces": "shop"}}


def log_of_a_writer(cluster, namespace, node):
    def read():
        return cluster.kubectl("exec", "-n", namespace, "writer", "--", "cat", "/data/log", succeeds=None).split()

    cluster.apply(APP.replace("NAME", namespace).replace("NODE", node))
    return eventually(read)


def delete_by_mistake(cluster, namespace):
    """Returns the volume that is left."""
    volume = cluster.get("pvc", "-n", namespace, "data")["spec"]["volumeName"]
    cluster.kubectl("delete", "namespace", namespace, "--request-timeout=0")
    eventually(lambda: cluster.get("pv", volume)["status"]["phase"] == "Released")
    return volume


def as_documented(cluster, block, volume):
    cluster.run("bash", "-ec", manual.marked("docs/addons.md", block), env={"VOLUME": volume})


@pytest.fixture(scope="module")
def cluster(workspace, tmp_path_factory):
    settings = edited(SMALL, {"pools.general.count": 0, "addons.localPath": True})
    cluster = Cluster(workspace, settings, project=released.checkout(2, tmp_path_factory.mktemp("release")))
    cluster.up()
    log_of_a_writer(cluster, "shop", CONTROL)
    cluster.project = ROOT
    return cluster


def test_each_default_that_would_cut_something_stops_the_run_and_gives_its_line(cluster):
    cluster.apply({**POLICY, "metadata": {"name": "closed", "namespace": "shop"}})
    cluster.kubectl(*ON_THE_HOST, "agent", "--command", "--", "sleep", "9999")
    guard = "--annotation=nginx.ingress.kubernetes.io/denylist-source-range=192.0.2.0/24"
    cluster.kubectl("create", "ingress", "admin", "--rule=admin.example.com/*=admin:80", guard)

    assert "add `keelyard:ingress: {controller: nginx}`" in cluster.refuses({})
    said = cluster.refuses({"ingress.controller": "traefik", "pools.general.count": 1, **TEAM})
    assert "Traefik would ignore denylist-source-range, which guards the Ingress default/admin" in said
    assert "would begin to enforce shop/closed. Add `networkPolicy: true`" in said
    assert "could not start again: agent: host namespaces" in said
    assert f"{CONTROL} holds the local volumes shop/data" in said


def test_with_those_lines_it_is_taken_over_with_its_pods_running(cluster):
    boots = cluster.boots()
    named = {"networkPolicy": True, "podSecurity": {"shop": "baseline"}, "scheduleOnControlPlanes": True}
    cluster.edit({"ingress.controller": "nginx", "pools.general.count": 1, **TEAM})
    cluster.edit({f"kubernetes.{key}": value for key, value in named.items()}).preview()
    assert "Ingress restarts" not in cluster.up().text
    assert cluster.boots().items() >= boots.items()
    assert cluster.taints(CONTROL) == set()
    assert log_of_a_writer(cluster, "shop", CONTROL) == ["started"]
    cluster.assert_settled(refreshed=True)


def test_edit_in_one_namespace_runs_no_pod_on_the_host(cluster, tmp_path):
    (tmp_path / "team").write_text(cluster.run("keelyard", "kubeconfig", "team").stdout)
    tried = cluster.run("kubectl", "--kubeconfig", tmp_path / "team", *ON_THE_HOST, "own", succeeds=False)
    assert 'violates PodSecurity "baseline' in tried.stderr
    cluster.kubectl("delete", "pod", "-n", "shop", "agent", "--force")


def test_a_volume_of_the_old_class_outlives_its_namespace_and_is_used_again(cluster):
    volume = delete_by_mistake(cluster, "shop")
    assert f"Volume {volume}: Its claim shop/data is gone" in cluster.run("keelyard", "status").stdout
    as_documented(cluster, "reuse", volume)
    cluster.apply(APP.replace("NAME", "shop").replace("NODE", CONTROL))
    eventually(lambda: log_of_a_writer(cluster, "shop", CONTROL) == ["started", "started"])


def test_a_new_volume_is_kept_too_until_it_is_freed(cluster):
    log_of_a_writer(cluster, "scratch", WORKER)
    volume = delete_by_mistake(cluster, "scratch")
    assert f"{WORKER} holds the local volumes {volume}" in cluster.refuses({"pools.general.count": 0})
    assert cluster.ssh(WORKER, "cat /var/lib/local-path/*/log") == "started\n"
    as_documented(cluster, "free", volume)
    eventually(lambda: cluster.ssh(WORKER, "ls /var/lib/local-path") == "")


def test_a_node_goes_only_once_its_data_and_its_lone_pod_are_named(cluster):
    log_of_a_writer(cluster, "lab", WORKER)
    cluster.edit({"pools.general.count": 0})
    assert f"{WORKER} holds the local volumes lab/data" in cluster.refuses({"maintenance.forceDrain": True})
    assert "delete them for good: lab/writer" in cluster.refuses({"maintenance.allowDataLoss": "lab/data"})
    cluster.edit({"maintenance": {"forceDrain": WORKER, "allowDataLoss": "lab/data"}}).up()
    cluster.assert_matches_file()
    cluster.assert_settled()
