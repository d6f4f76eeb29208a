"""People, the recipes, and apps that bring the pod network, on a cluster of one node."""

import base64
import json
import re
import subprocess
import time

import pytest
import yaml
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from components.addons import manifests
from components.config import parse
from tests.support import workloads
from tests.support.cluster import Cluster
from tests.support.stack import GONE, edited, eventually
from tests.support.stacks import PROXMOX
from tools.sandbox.internet import authority
from tools.sandbox.tools import conda, go

pytestmark = [pytest.mark.cluster, pytest.mark.long]

ISSUER, KEY = f"https://{workloads.SITE}/id", rsa.generate_private_key(65537, 2048)
USERS = {"oncall": {"role": "view"}, "team": {"role": "edit", "namespaces": ["shop"]}}


def encoded(data):
    return base64.urlsafe_b64encode(data if isinstance(data, bytes) else json.dumps(data).encode()).decode().rstrip("=")


def without(urn, state):
    resources = state["deployment"]["resources"]
    resources[:] = [one for one in resources if one["urn"] != urn]
    for one in resources:
        one["dependencies"] = [other for other in one.get("dependencies", ()) if other != urn]
    return state


@pytest.fixture(scope="module")
def cluster(workspace, tmp_path_factory):
    settings = edited(PROXMOX, {"pools.control.count": 1, "pools.general": GONE, "ingress.controller": "none"})
    folder = tmp_path_factory.mktemp("apps")
    network = dict(manifests.for_stack(parse(settings, default_name="dev"), None))["flannel"]
    (folder / "network.yaml").write_text(yaml.safe_dump_all(network).replace("keelyard/role", "mine"))
    (folder / "oidc.yaml").write_text(workloads.example("recipes.md", "oidc"))
    oidc = {"issuerUrl": ISSUER, "clientId": "kubernetes", "usernameClaim": "email", "groupsClaim": "groups"}
    oidc |= {"groupsPrefix": "oidc:", "caCertificate": authority.certificate().read_text()}
    own = {"kubernetes.cni": "none", "kubernetes.apiServer.oidc": oidc, "apps.manifests": str(folder), "users": USERS}
    cluster = Cluster(workspace, edited(settings, own))
    key = {"kty": "RSA", "alg": "RS256", "e": "AQAB", "n": encoded(KEY.public_key().public_numbers().n.to_bytes(256))}
    found = {"issuer": ISSUER, "jwks_uri": f"{ISSUER}/keys"}
    served = {"id/.well-known/openid-configuration": found, "id/keys": {"keys": [key]}}
    workloads.publish(cluster, {name: json.dumps(content) for name, content in served.items()})
    cluster.folder = folder
    cluster.up()
    return cluster


def signed_in(cluster, user):
    """Says whether a kubectl command works with that person's kubeconfig of this moment."""
    file = cluster.home.path / f"kubeconfig-{time.monotonic_ns()}"
    file.write_text(cluster.run("keelyard", "kubeconfig", user).stdout)
    return lambda words: cluster.works("kubectl", "--kubeconfig", file, *words.split())


def test_a_network_from_the_apps_makes_the_node_ready_and_cant_be_swapped(cluster):
    cluster.assert_matches_file()
    assert "mine" in cluster.get("daemonset", "-n", "kube-flannel", "flannel")["metadata"]["labels"]
    assert "kubernetes.cni: was none" in cluster.refuses({"kubernetes.cni": GONE, "apps": GONE})


def test_each_person_has_their_role_and_no_more(cluster):
    oncall, team = signed_in(cluster, "oncall"), signed_in(cluster, "team")
    assert oncall("get pods -A") and team("create configmap a -n shop")
    assert not oncall("create configmap b -n shop") and not oncall("get secrets -n shop")
    assert not team("get pods -n default") and not team("create rolebinding c -n shop --clusterrole=view --user=d")


def test_a_removed_person_stays_out_after_a_return_and_a_restore(cluster):
    old = signed_in(cluster, "oncall")
    snapshot = cluster.run("keelyard", "backup", "now").stdout.strip()
    cluster.apply("{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {guard: kept}}}")
    cluster.edit({"users.oncall": GONE, "users.team.role": "view"}).up()
    assert cluster.get("namespace", "shop")["metadata"]["labels"]["guard"] == "kept"
    assert not old("get pods")
    team = signed_in(cluster, "team")
    assert team("get configmap a -n shop") and not team("delete configmap a -n shop")
    cluster.edit({"users.oncall": USERS["oncall"], "restore.snapshot": snapshot}).up()
    assert signed_in(cluster, "oncall")("get pods")
    assert not old("get pods") and not team("delete configmap a -n shop")


def test_a_member_of_the_providers_group_signs_in(cluster):
    def as_member_of(group):
        claims = {"iss": ISSUER, "aud": "kubernetes", "email": "a@example.com", "groups": [group], "exp": 2**32}
        signed = f"{encoded({'alg': 'RS256'})}.{encoded(claims)}"
        token = f"{signed}.{encoded(KEY.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256()))}"
        url = f"{cluster.outputs()['apiEndpoint']}/api/v1/pods"
        return cluster.run("curl", "-sk", "-H", f"Authorization: Bearer {token}", url).stdout

    eventually(lambda: "PodList" in as_member_of("developers"))
    assert "Forbidden" in as_member_of("guests")


def test_the_recipes_objects_follow_their_crds(cluster):
    flux = [conda.install("flux", "2.8.8") / "bin/flux", "install", "--export"]
    (cluster.folder / "flux.yaml").write_bytes(subprocess.run(flux, capture_output=True, check=True).stdout)
    for name in ("flux", "cert-manager"):
        (cluster.folder / f"a-{name}.yaml").write_text(workloads.example("recipes.md", name))
    (cluster.folder / "b.yaml").write_text("{apiVersion: v1, kind: Namespace, metadata: {name: cert-manager}}")
    crds = go.source("github.com/cert-manager/cert-manager", "v1.21.3") / "deploy/crds"
    cluster.edit({"apps.manifests": [str(cluster.folder), str(crds)]}).preview()
    cluster.up()
    cluster.kubectl("get", "-n", "flux-system", "gitrepository/apps", "kustomization/apps", "clusterissuer/lan")
    cluster.assert_settled()


def test_objects_survive_a_new_api_version_and_the_loss_of_a_stray_namespace(cluster):
    target = "{scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 2}"
    uids = set()
    for version, stray in (("v1", ", namespace: shop"), ("v2", "")):
        text = f"{{apiVersion: autoscaling/{version}, kind: HorizontalPodAutoscaler, metadata: {{name: a}}, spec: "
        role = f"{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: a{stray}}}}}"
        (cluster.folder / "objects.yaml").write_text(f"{text}{target}}}\n---\n{role}")
        cluster.up()
        uids |= {cluster.get(kind, "a")["metadata"]["uid"] for kind in ("hpa", "clusterrole")}
    assert len(uids) == 2


def test_a_release_that_the_state_lacks_is_taken_over_as_the_error_says(cluster):
    (cluster.folder / "till.yaml").write_text("{apiVersion: v1, kind: Secret, metadata: {name: till, namespace: shop}}")
    chart = {**workloads.publish_chart(cluster), "values": {"image": "busybox:1.37", "password": "a"}}
    cluster.edit({"apps.charts.shop": chart}).up()
    first, release = cluster.get("deployment", "-n", "shop", "shop"), cluster.urn("Release", "cluster-shop")
    resources = cluster.run("pulumi", "stack", "export", "--show-secrets").stdout
    cluster.run("pulumi", "stack", "import", stdin=json.dumps(without(release, json.loads(resources))))
    (remedy,) = set(re.findall(r"run `(kubectl delete .*?)`", cluster.up(succeeds=False).text))
    cluster.run(*remedy.split())
    cluster.up()
    assert cluster.get("deployment", "-n", "shop", "shop")["metadata"]["uid"] == first["metadata"]["uid"]


def test_preview_and_destroy_need_no_api(cluster):
    cluster.inside("kill", "dev-control-1")
    cluster.preview("--expect-no-changes")
    (cluster.folder / "new.yaml").write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: new}}")
    assert "Change: apps.charts.shop" in cluster.edit({"apps.charts.shop.values.password": "b"}).preview().text
    cluster.destroy()
    assert cluster.machines() == set()
