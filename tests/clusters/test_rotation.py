"""One edit replaces every key, and nothing in an older copy of the state works any more."""

import json
import time
from base64 import b64decode

import psutil
import pytest

from tests.support.cluster import QUICK, Cluster, record
from tests.support.old_keys import OldKeys
from tests.support.stack import edited, eventually
from tests.support.stacks import THREE_CONTROL_PLANES, WITH_COPY

pytestmark = [pytest.mark.cluster, pytest.mark.long]

_TOKEN = {
    "apiVersion": "v1",
    "kind": "Secret",
    "type": "kubernetes.io/service-account-token",
    "metadata": {
        "name": "ci",
        "namespace": "kube-public",
        "annotations": {"kubernetes.io/service-account.name": "default"},
    },
}


@pytest.fixture(scope="module")
def cluster(workspace):
    own = {"backup": WITH_COPY, "users": {"writer": {"role": "edit"}}, "allowJoin": True}
    own["pools.control.ingress"] = True  # its controller restarts too, so a lone one would be away meanwhile
    cluster = Cluster.serving(workspace, edited(THREE_CONTROL_PLANES, {**QUICK, **own}))
    cluster.note("first")
    cluster.apply(_TOKEN)
    cluster.snapshot = cluster.on_machine("dev-control-1", "/var/lib/keelyard/bin/backup").stdout.split()[-1]
    return cluster


def one_edit(number):
    counters = ("ssh.rotation", "kubernetes.caRotation", "kubernetes.encryptionRotation", "backup.rotation")
    edit = dict.fromkeys((*counters, "admin.rotation", "wireguard.rotation"), number)
    return edit | {"backup.password": f"the password number {number}, which is long enough"}


def start_up(cluster):
    """Its output goes to a file, as a full pipe would stop it."""
    cluster.configure()
    return cluster.start("sh", "-c", f"exec pulumi up --yes --skip-preview >{cluster.home.path}/up.log 2>&1")


def await_step(cluster, run, node, step):
    """Waits until that step begins to write the keys there."""

    def has_begun():
        assert run.poll() is None, (cluster.home.path / "up.log").read_text()[-6000:]
        return (
            cluster.on_machine(node, f"grep -q 'writing its new keys' /var/log/keelyard/{step}.log", None).status == 0
        )

    eventually(has_begun, 600)


def kill(cluster, run):
    for process in psutil.Process(run.pid).children(recursive=True):
        process.kill()
    run.communicate()
    cluster.run("pulumi", "cancel", "--yes")


def pods(cluster, *selector):
    return {pod["metadata"]["uid"] for pod in cluster.get("pods", "-A", *selector)["items"]}


def assert_whole(cluster):
    cluster.assert_matches_file()
    assert "Hello" in cluster.page()
    assert "first" in cluster.notes()
    cluster.kubectl("exec", "deployment/hello", "--", "true")
    token = b64decode(cluster.get("secret", "ci", "-n", "kube-public")["data"]["token"]).decode()
    url = cluster.outputs()["apiEndpoint"]
    cluster.run("curl", "-fsk", "-H", f"Authorization: Bearer {token}", f"{url}/api")
    status = json.loads(cluster.run("keelyard", "status", "--json", succeeds=None).stdout)
    assert [finding for finding in status["findings"] if finding["wrong"]] == []


def test_before_the_edit_everything_in_a_copy_of_the_state_works(cluster):
    cluster.old = OldKeys(cluster)
    assert cluster.old.tried()[1] == []


def test_one_edit_replaces_every_key_while_clients_go_on(cluster):
    file = cluster.home.path / "writer.json"

    def fetch_kubeconfig():
        file.with_suffix(".new").write_text(cluster.run("keelyard", "kubeconfig", "writer").stdout)
        file.with_suffix(".new").rename(file)

    fetch_kubeconfig()
    without_rights, dns = pods(cluster, "-l", "app=hello"), pods(cluster, "-l", "k8s-app=kube-dns")
    assert "Rotate: the CAs" in cluster.edit(one_edit(1)).preview().text
    with cluster.under_load(kubeconfig=file) as reports:
        started, run = time.monotonic(), start_up(cluster)
        await_step(cluster, run, "dev-control-1", "keys-trust")
        fetch_kubeconfig()
        run.communicate()
        record({"seconds": round(time.monotonic() - started)})
        assert run.returncode == 0, (cluster.home.path / "up.log").read_text()[-6000:]
        cluster.assert_settled()
    assert reports["api"]["longestGap"] < 5
    assert pods(cluster, "-l", "app=hello") == without_rights
    assert pods(cluster, "-l", "k8s-app=kube-dns").isdisjoint(dns)
    assert cluster.lasting_parts()[1] == cluster.first[1]
    assert_whole(cluster)


def test_nothing_in_that_copy_works_any_more(cluster):
    assert cluster.old.tried()[0] == []


def test_a_second_rotation_is_killed_in_each_phase(cluster):
    old = OldKeys(cluster)
    for name in cluster.nodes():
        cluster.on_machine(name, "rm /var/log/keelyard/keys-*")
    cluster.edit(one_edit(2))
    for node, phase in (("dev-control-2", "trust"), ("dev-control-1", "switch"), ("dev-control-3", "drop")):
        await_step(cluster, run := start_up(cluster), node, f"keys-{phase}")
        kill(cluster, run)
        assert f"`{phase}` is next" in cluster.run("keelyard", "status", succeeds=False).stdout
    cluster.up()
    cluster.assert_settled()
    assert_whole(cluster)
    assert old.tried()[0] == []


def test_a_snapshot_from_before_both_restores_and_brings_no_old_key_back(cluster):
    cluster.note("second")
    cluster.edit({"restore.snapshot": cluster.snapshot}).up()
    assert cluster.notes() == {"first"}
    assert_whole(cluster)
    assert cluster.old.tried()[0] == []


def test_destroy_still_works(cluster):
    cluster.destroy()
    assert cluster.at_hetzner() == []
