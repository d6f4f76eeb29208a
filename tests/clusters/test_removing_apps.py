"""Charts and manifests leave a cluster of one node, and their objects move between them. The tests run in order."""

import base64
import json

import pytest
import yaml

from tests.support import released, workloads
from tests.support.cluster import Cluster
from tests.support.stack import GONE, ROOT, edited, eventually
from tests.support.stacks import PROXMOX

pytestmark = [pytest.mark.cluster, pytest.mark.long]

KEPT_NO_NOTES = 2  # the release
CHART = {
    "Chart.yaml": "{apiVersion: v2, name: things, version: 1.0.0}",
    "templates/all.yaml": "{{ range .Values.objects }}\n---\n{{ toYaml . }}\n{{ end }}",
}
POD = {"terminationGracePeriodSeconds": 0, "containers": [{"name": "a", "image": "busybox:1.37"}]}
SIZE = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}


def thing(kind, name, api="v1", namespace=None, **fields):
    metadata = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": api, "kind": kind, "metadata": metadata, **fields}


def config_map(name):
    return thing("ConfigMap", name, data={"a": "b"})


def claim_and_volume(name):
    place = {"capacity": {"storage": "1Mi"}, "hostPath": {"path": f"/srv/{name}"}, "accessModes": SIZE["accessModes"]}
    claim = thing("PersistentVolumeClaim", name, spec={**SIZE, "storageClassName": "", "volumeName": name})
    return [claim, thing("PersistentVolume", name, spec=place)]


def stateful_set(name):
    """Its claim is `data-NAME-0`, which Kubernetes is told to delete with it."""
    pod = edited(POD, {"containers": [{**POD["containers"][0], "command": ["sleep", "9999"]}]})
    pod["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": SIZE}],
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"},
    }
    return thing("StatefulSet", name, "apps/v1", spec=spec)


def job(word):
    pod = {**POD, "restartPolicy": "Never", "containers": [{**POD["containers"][0], "command": ["echo", word]}]}
    return thing("Job", "once", "batch/v1", spec={"template": {"spec": pod}})


class Site(Cluster):
    def chart(self, *objects, namespace="default"):
        return {**self.source, "namespace": namespace, "values": {"objects": list(objects)}}

    def list_objects(self, *objects):
        self.file.write_text(yaml.safe_dump_all(objects))
        return self

    def uids(self):
        """By `Kind/name`, of what is not on its way out."""
        found = self.get("configmaps,pvc,pv,namespaces,jobs,statefulsets", "--all-namespaces")["items"]
        staying = (one for one in found if "deletionTimestamp" not in one["metadata"])
        return {f"{one['kind']}/{one['metadata']['name']}": one["metadata"]["uid"] for one in staying}

    def up_keeping(self, *names):
        before = self.uids()
        said = self.up("--diff").text
        after = self.uids()
        assert {name: after.get(name) for name in names} == {name: before[name] for name in names}
        return said

    def corefile(self):
        return self.get("configmap", "-n", "kube-system", "coredns")["data"]["Corefile"]

    def dns(self, note):
        return thing("ConfigMap", "coredns", namespace="kube-system", data={"Corefile": f"{self.corefile()}# {note}\n"})


@pytest.fixture(scope="module")
def cluster(workspace, tmp_path_factory):
    light = {"pools.general": GONE, "ingress.controller": "none", "kubernetes.networkPolicy": False}
    settings = edited(PROXMOX, {"pools.control.count": 1, "addons.localPath": True, **light})
    cluster = Site(workspace, settings, project=released.checkout(KEPT_NO_NOTES, tmp_path_factory.mktemp("release")))
    cluster.file = tmp_path_factory.mktemp("apps") / "objects.yaml"
    cluster.source = workloads.publish_chart(cluster, CHART)
    charts = {
        "old": cluster.chart(
            *claim_and_volume("old"), config_map("old"), thing("Namespace", "old"), stateful_set("db")
        ),
        "giver": cluster.chart(*claim_and_volume("moved"), config_map("moved")),
        "named": cluster.chart(*claim_and_volume("fixed"), config_map("fixed"), config_map("passed")),
        "roamer": cluster.chart(*claim_and_volume("left")),
    }
    labelled = edited(thing("ConfigMap", "coredns", namespace="kube-system"), {"metadata.labels": {"mine": "yes"}})
    cluster.list_objects(labelled, config_map("early"))
    cluster.edit({"apps": {"manifests": [str(cluster.file)], "charts": charts}}).up()
    cluster.project = ROOT
    return cluster


def test_what_an_earlier_release_installed_can_leave_in_the_first_run(cluster):
    cluster.edit({"apps.charts.old": GONE}).list_objects(config_map("to-chart"), job("first"))
    claims = ("PersistentVolumeClaim/old", "PersistentVolumeClaim/data-db-0")
    said = cluster.up_keeping(*claims, "PersistentVolume/old", "Namespace/old", "ConfigMap/coredns")
    assert "the ConfigMap kube-system/coredns stays as it is" in said
    assert not {"ConfigMap/old", "ConfigMap/early", "StatefulSet/db"} & cluster.uids().keys()
    assert "ownerReferences" not in cluster.get("pvc", "data-db-0")["metadata"]
    cluster.assert_settled()


def test_a_charts_objects_move_to_the_manifests_and_to_its_new_name(cluster):
    cluster.kubectl("create", "secret", "generic", "till", "--from-literal=key=canary-before")
    cluster.first_corefile = cluster.corefile()
    secret = thing("Secret", "till", stringData={"key": "canary-after", "added": "canary-added"})
    dns_pods = thing("Deployment", "coredns", "apps/v1", "kube-system", spec={"replicas": 1, "minReadySeconds": 1})
    cluster.taken_over = [cluster.dns("edited"), secret, dns_pods]
    moved = [*claim_and_volume("moved"), config_map("moved")]
    cluster.list_objects(*cluster.taken_over, *moved, config_map("to-chart"), job("first"))
    named = cluster.settings["apps"]["charts"]["named"]
    cluster.edit({"apps.charts.giver": GONE, "apps.charts.named": GONE, "apps.charts.renamed": named})
    kinds = ("ConfigMap", "PersistentVolumeClaim", "PersistentVolume")
    said = cluster.up_keeping(*(f"{kind}/{name}" for kind in kinds for name in ("moved", "fixed")))
    assert cluster.corefile().endswith("# edited\n")
    seen = said + json.dumps(cluster.resources()) + cluster.ssh("dev-control-1", "sudo sh -c 'cat /var/log/keelyard/*'")
    seen += json.dumps([one["metadata"] for one in cluster.get("secrets", "--all-namespaces")["items"]])
    assert "canary" not in seen and base64.b64encode(b"canary").decode() not in seen


def test_upgrades_drop_claims_and_pass_objects_on_and_a_job_is_replaced(cluster):
    first_job = cluster.uids()["Job/once"]
    cluster.list_objects(*cluster.taken_over, config_map("moved"), job("second"))
    edits = {
        "apps.charts.renamed": cluster.chart(config_map("fixed")),
        "apps.charts.taker": {**cluster.chart(config_map("passed"), config_map("to-chart")), "after": ["renamed"]},
        "apps.charts.roamer": cluster.chart(claim_and_volume("left")[1], namespace="elsewhere"),
    }
    data = (f"PersistentVolume{kind}/{name}" for kind in ("", "Claim") for name in ("fixed", "left", "moved"))
    cluster.edit(edits).up_keeping(*data, "ConfigMap/passed", "ConfigMap/to-chart")
    assert cluster.uids()["Job/once"] != first_job


def test_without_apps_what_was_made_is_gone_and_what_was_taken_over_is_put_back(cluster):
    cluster.edit({"apps": GONE}).up_keeping("ConfigMap/coredns", "PersistentVolume/left")
    made = {"Job/once", *(f"ConfigMap/{name}" for name in ("moved", "fixed", "passed", "to-chart"))}
    assert not made & cluster.uids().keys()
    assert cluster.corefile() == cluster.first_corefile
    assert cluster.get("secret", "till")["data"] == {"key": base64.b64encode(b"canary-before").decode()}
    dns_pods = cluster.get("deployment", "-n", "kube-system", "coredns")
    assert dns_pods["spec"]["replicas"] == 2 and "minReadySeconds" not in dns_pods["spec"]
    assert "pulumi.com" not in json.dumps(dns_pods)
    assert "keelyard-original" not in cluster.kubectl("get", "secrets", "-n", "kube-system")
    eventually(lambda: cluster.get("deployment", "-n", "kube-system", "coredns")["status"].get("readyReplicas") == 2)
    cluster.assert_settled()


def test_a_new_api_version_is_no_replacement_and_a_custom_resource_leaves_without_its_crd(cluster):
    def autoscaler(version):
        spec = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"}, "maxReplicas": 2}
        return thing("HorizontalPodAutoscaler", "a", f"autoscaling/{version}", spec=spec)

    crd, coupon = yaml.safe_load(workloads.CRD), thing("Coupon", "spring", "example.com/v1")
    cluster.list_objects(autoscaler("v1"), crd, coupon).edit({"apps.manifests": [str(cluster.file)]}).up()
    first = cluster.get("hpa", "a")["metadata"]["uid"]
    cluster.get("coupon", "spring")
    cluster.list_objects(autoscaler("v2")).edit({"apps.charts.last": cluster.chart(config_map("last"))}).up()
    assert cluster.get("hpa", "a")["metadata"]["uid"] == first
    assert cluster.get("coupons")["items"] == []


def test_a_removal_is_previewed_and_the_stack_destroyed_without_the_api(cluster):
    cluster.inside("kill", "dev-control-1")
    assert "Remove from apps.manifests: HorizontalPodAutoscaler a." in cluster.edit({"apps": GONE}).preview().text
    cluster.destroy()
    assert cluster.machines() == set()
