"""`keelyard status` names what is planted, and doing what it says mends it."""

import json
import re
import shlex

import pytest

from tests.support.cluster import Cluster
from tests.support.faults import CONTROL, FAULTS, OTHER, WORKER
from tests.support.stack import edited, eventually
from tests.support.stacks import SMALL

pytestmark = [pytest.mark.cluster, pytest.mark.long]

SCHEDULER = "/etc/kubernetes/manifests/kube-scheduler.yaml"
# A disk so slow that the scheduler of the old manifest starts while the new one is being written.
SLOW_SYNC = """#!/bin/sh
if [ "${1##*/}" = .new ] && grep -q 'component: kube-scheduler' "$1"; then
  timeout 60 sh -c 'until curl -fsk -o /dev/null https://127.0.0.1:10259/healthz; do sleep 0.02; done'
  touch /run/slowed
fi
exec /usr/bin/sync "$@"
"""


@pytest.fixture(scope="module")
def cluster(workspace):
    cluster = Cluster(workspace, edited(SMALL, {"pools.general.count": 2, "addons.metricsServer": True}))
    cluster.up()
    return cluster


def findings(cluster):
    result = cluster.run("keelyard", "status", "--json", succeeds=None)
    found = json.loads(result.stdout)["findings"]
    assert result.status == any(finding["wrong"] for finding in found)
    return found


def about(cluster, subject, words):
    def named():
        return [one for one in findings(cluster) if one["subject"] == subject and words in one["found"]]

    return eventually(named)[0]


def test_a_healthy_cluster_has_nothing_to_report_or_to_repair(cluster):
    name = cluster.run("keelyard", "backup", "now").stdout
    assert cluster.run("keelyard", "backup", "list").stdout == name
    screen = cluster.run("keelyard", "status").stdout
    print(screen)
    assert re.search(rf"{CONTROL} +control-plane +Ready +1.34.3 +36\d days +\d+ s ago", screen)
    assert re.search(rf"{CONTROL} +healthy,leader +3.6.5 +\d+ MiB", screen)
    assert "ingress-nginx/controller" in screen
    assert findings(cluster) == []
    assert cluster.run("keelyard", "repair").stdout == "Nothing is wrong.\n"


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_status_names_a_fault_and_its_remedy_mends_it(cluster, fault):
    if fault.plant.startswith("kubectl"):
        cluster.run(*shlex.split(fault.plant))
    else:
        cluster.ssh(fault.subject, fault.plant)
    remedy = about(cluster, fault.subject, fault.words)["remedy"]
    if fault.cause_ends:
        cluster.ssh(fault.subject, fault.cause_ends)
    command = re.findall(r"`(.*?)`", remedy)[-1].split()
    print(cluster.run(*command, *["--yes"] * ("repair" in command)).text)
    eventually(lambda: findings(cluster) == [])


def test_after_all_that_pulumi_finds_nothing_changed_and_the_cluster_serves(cluster):
    cluster.assert_settled(refreshed=True)
    cluster.deploy_page()
    assert "Hello" in cluster.page()


def test_repair_changes_nothing_unasked_and_keeps_what_it_overwrites(cluster):
    cluster.ssh(WORKER, "echo '# mine' >>/etc/crictl.yaml")
    assert "put back /etc/crictl.yaml" in cluster.run("keelyard", "repair", succeeds=False).stdout
    assert "# mine" in cluster.ssh(WORKER, "cat /etc/crictl.yaml")
    terminal = cluster.start("timeout", "120", "script", "-qec", "keelyard repair", "/dev/null")
    assert any("put back" in line for line in terminal.stdout)
    assert "Nothing is wrong" in terminal.communicate("y\n")[0]
    assert "# mine" not in cluster.ssh(WORKER, "cat /etc/crictl.yaml")
    assert "# mine" in cluster.ssh(WORKER, "cat /var/lib/keelyard/before-repair/*/etc/crictl.yaml")


def test_the_preview_names_a_flag_added_by_hand_and_the_setting_keeps_it(cluster):
    cluster.ssh(CONTROL, f"sed -i 's/^    - kube-scheduler$/&\\n    - --v=2/' {SCHEDULER}")
    cluster.kubectl("delete", "clusterrole", "flannel")
    said = cluster.edit({"kubernetes.scheduler.extraArgs": {"v": 2}}).preview().text
    print(said)
    assert re.search(rf"{CONTROL}: kube-scheduler was given --v by hand.* kubernetes.scheduler.extraArgs", said)
    assert "ClusterRole flannel is missing" in said
    assert said.index("Reconfigure: ") < said.index("warning: ", said.index("Diagnostics:"))
    cluster.up("--refresh")
    assert findings(cluster) == []
    assert "--v=2" in cluster.flags_of(CONTROL, "kube-scheduler")


def test_up_waits_for_the_new_manifest_even_if_the_old_ones_pod_starts_meanwhile(cluster):
    cluster.edit({"kubernetes.scheduler.extraArgs": {"v": 3}})
    cluster.ssh(CONTROL, "install /dev/stdin /usr/local/bin/sync", stdin=SLOW_SYNC)
    # The kubelet stops the scheduler at once, and starts the next one 10 to 15 s later.
    cluster.ssh(CONTROL, f"sed -i 's/^    - kube-scheduler$/&\\n    - --v=1/' {SCHEDULER}")
    cluster.up()
    cluster.ssh(CONTROL, "rm /usr/local/bin/sync /run/slowed")
    assert findings(cluster) == []
    assert "--v=3" in cluster.flags_of(CONTROL, "kube-scheduler")


def test_a_machine_that_is_off_is_named_by_status_and_by_the_preview(cluster):
    cluster.inside("kill", OTHER)
    about(cluster, OTHER, "NotReady")
    assert "If it is off, start it" in about(cluster, OTHER, "SSH")["remedy"]
    assert f"{OTHER}: Its Node is NotReady" in cluster.preview().text
    cluster.inside("start", OTHER)
    eventually(lambda: findings(cluster) == [], 180)


def test_the_commands_give_access(cluster):
    assert cluster.run("keelyard", "ssh", "General-1", "hostname").stdout == f"{WORKER}\n"
    assert cluster.run("keelyard", "ssh", "gateway", "exit", "7", succeeds=False).status == 7
    assert cluster.run("keelyard", "kubeconfig").stdout == cluster.outputs()["kubeconfig"]
    logs = cluster.run("keelyard", "logs", CONTROL).stdout
    assert re.search(r"(?s)journalctl -u kubelet\n.*kubelet\[\d+\].*crictl logs of etcd\n\{.*upgrade-node.log", logs)
