"""After each of these failures there is a way on, and the error names it."""

import json
import re

import pytest

from tests.support.cluster import Cluster
from tests.support.stack import GONE, edited, eventually
from tests.support.stacks import SMALL

pytestmark = [pytest.mark.cluster, pytest.mark.long]

CONTROL, WORKER, OTHER = "dev-control-1", "dev-general-1", "dev-general-2"
QUOTA = "kubernetes.etcd.extraArgs.quota-backend-bytes"
WEBHOOK = """
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: down}
webhooks:
  - name: down.example.com
    clientConfig: {url: "https://127.0.0.1:9/"}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}]
    admissionReviewVersions: [v1]
    sideEffects: None
"""


@pytest.fixture(scope="module")
def cluster(workspace):
    return Cluster(workspace, edited(SMALL, {"kubernetes.version": "1.33.4", "pools.general.count": 2, QUOTA: 2**24}))


def status(cluster):
    return cluster.run("keelyard", "status", succeeds=None).stdout


def test_a_first_up_stops_at_an_api_server_that_crashes(cluster):
    said = cluster.edit({"kubernetes.apiServer.extraArgs": {"no-such-flag": 1}}).up(succeeds=False).text
    assert re.search(r"(?s)kube-apiserver has ended three times.*unknown flag: --no-such-flag", said)
    assert cluster.run("keelyard", "ssh", WORKER, "hostname").stdout == f"{WORKER}\n"
    cluster.edit({"kubernetes.apiServer": GONE}).up()
    cluster.assert_matches_file()
    cluster.deploy_page()


def test_verify_fails_for_a_changed_node_whose_pods_are_cut_off_and_leaves_nothing(cluster):
    rule = "add table inet cut; add chain inet cut in { type filter hook input priority 0; udp dport 8472 drop; }"
    cluster.ssh(OTHER, f"nft '{rule}'")
    said = cluster.edit({"pools.general.kubelet": {"maxPods": 90}}).up(succeeds=False).text
    assert re.search(rf"{OTHER}: A pod on it can't reach one on .* UDP port 8472", said)
    assert f"{WORKER}: A pod on it" not in said
    assert cluster.get("pods", "-A", "-l", "keelyard/verify")["items"] == []
    cluster.ssh(OTHER, "nft delete table inet cut")
    assert cluster.up().changes == {"updated dev-verify"}


def test_a_pod_that_was_broken_before_fails_no_edit_and_is_named(cluster):
    rule = "add table inet cut; add chain inet cut out { type filter hook output priority 0; tcp dport 10254 reject; }"
    cluster.ssh(OTHER, f"nft '{rule}'")  # the kubelet's probes of ingress
    eventually(lambda: f"Its pod on {OTHER} is not ready" in status(cluster))
    said = cluster.edit({"pools.control.kubelet": {"maxPods": 70}}).up(succeeds=None)
    cluster.ssh(OTHER, "nft delete table inet cut")
    assert said.status == 0, said.diagnostics
    assert f"Its pod on {OTHER} is not ready" in said.text
    eventually(lambda: "Nothing is wrong" in status(cluster), 240)


def test_an_error_leads_with_the_node_that_failed(cluster):
    units = "/etc/systemd/system/kubelet.service.d"
    cluster.ssh(
        OTHER, f"mkdir -p {units}; printf '[Unit]\\nRefuseManualStop=yes\\n' >{units}/no.conf; systemctl daemon-reload"
    )
    said = cluster.edit({"kubernetes.kubelet.maxPods": 80, "pools.general.kubelet": GONE}).up(succeeds=False)
    cluster.ssh(OTHER, f"rm {units}/no.conf; systemctl daemon-reload")
    errors = [block.partition("error:")[2] for block in said.diagnostics.split("\n\n")]  # in no fixed order
    assert set(re.findall(r"dev-(?:control|general)-\d", "".join(errors))) == {OTHER}
    cluster.up()


def test_a_full_etcd_is_named_and_a_larger_quota_mends_it(cluster):
    for number in range(30):
        filler = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"filler-{number}"}}
        text = json.dumps({**filler, "data": {"text": "x" * 900_000}})
        if "space exceeded" in cluster.run("kubectl", "create", "-f", "-", stdin=text, succeeds=None).stderr:
            break
    assert re.search(rf"etcd: It has raised the alarm NOSPACE .* {QUOTA}", status(cluster))
    said = cluster.edit({QUOTA: 2**28}).up().text
    assert "quorum" not in said
    cluster.kubectl("create", "configmap", "after")
    cluster.kubectl("get", "configmap", "filler-0")
    assert "Nothing is wrong" in status(cluster)


def test_a_drain_quotes_the_webhook_that_blocks_it_and_one_node_can_be_forced_and_rebuilt(cluster):
    node, machine = cluster.get("pods", "-l", "app=hello")["items"][0]["spec"]["nodeName"], "cat /etc/machine-id"
    before = cluster.ssh(node, machine)
    cluster.apply(WEBHOOK)
    said = cluster.edit({"maintenance": {"drainTimeout": 3, "rebuild": {node: "a"}}}).up(succeeds=False).text
    assert 'failed calling webhook "down.example.com"' in said
    assert "PodDisruptionBudget" not in said
    assert cluster.ssh(node, machine) == before
    cluster.assert_matches_file()

    cluster.edit({"maintenance.forceDrain": node}).up()
    assert cluster.ssh(node, machine) != before
    cluster.assert_matches_file()
    cluster.kubectl("delete", "validatingwebhookconfiguration", "down")
    assert cluster.edit({"maintenance": GONE}).up().changes == {"updated cluster-settings"}


def test_an_upgrade_skips_a_worker_that_is_down_and_the_next_up_catches_it_up(cluster):
    cluster.edit({"protect": True}).up()
    cluster.inside("kill", OTHER)
    eventually(lambda: OTHER not in cluster.ready_nodes())
    assert f"{OTHER} is NotReady and doesn't answer SSH" in cluster.edit({"kubernetes.version": "1.34.3"}).up().text
    assert f"{OTHER}: It is behind: it runs 1.33.4" in status(cluster)
    assert f"{OTHER} was down during the last upgrade" in cluster.refuses({"kubernetes.version": "1.35.1"})
    cluster.edit({"protect": False}).up()

    cluster.inside("start", OTHER)
    eventually(lambda: OTHER in cluster.ready_nodes())
    assert f"Catch up: {OTHER}" in cluster.up().text
    assert {node["status"]["nodeInfo"]["kubeletVersion"] for node in cluster.nodes().values()} == {"v1.34.3"}
    eventually(lambda: "Nothing is wrong" in status(cluster))
    cluster.assert_settled()


def test_latest_restores_the_newest_snapshot_once(cluster):
    cluster.kubectl("create", "secret", "generic", "before")
    name = cluster.run("keelyard", "backup", "now").stdout.strip()
    cluster.kubectl("create", "secret", "generic", "lost")
    assert f"goes back to {name}." in cluster.edit({"restore.snapshot": "latest"}).up().text
    cluster.kubectl("create", "secret", "generic", "later")
    cluster.run("keelyard", "backup", "now")
    cluster.assert_settled()
    assert {secret["metadata"]["name"] for secret in cluster.get("secrets")["items"]} == {"before", "later"}
