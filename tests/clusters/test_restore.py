"""A restore after lost quorum."""

import pytest

from tests.support.cluster import Cluster
from tests.support.stack import GONE, edited, eventually
from tests.support.stacks import HETZNER

pytestmark = [pytest.mark.cluster, pytest.mark.long]

BACKUP = "/var/lib/keelyard/bin/backup"
RENUMBERED = {"pools.control": {"role": "control-plane", "nodes": [2, 4, 5]}}


@pytest.fixture(scope="module")
def cluster(workspace):
    cluster = Cluster(workspace, edited(HETZNER, {"pools.general.count": 1, "protect": True}))
    cluster.up()
    cluster.deploy_page()
    return cluster


def note(cluster, name):
    cluster.kubectl("create", "secret", "generic", name, f"--from-literal=text=canary-{name}")


def notes(cluster):
    return {secret["metadata"]["name"] for secret in cluster.get("secrets")["items"]}


def pods(cluster):
    return cluster.ssh("dev-general-1", "pgrep -x httpd")


def test_a_restore_brings_back_a_cluster_that_lost_quorum(cluster):
    note(cluster, "before")
    snapshot = cluster.ssh("dev-control-2", BACKUP).strip()
    note(cluster, "after")
    running = pods(cluster)
    for name in ("dev-control-1", "dev-control-3"):
        cluster.inside("kill", name)
    assert "can't be deleted while protected" in cluster.refuses(RENUMBERED)
    cluster.edit({"protect": False}).up()
    cluster.edit(RENUMBERED)

    said = cluster.edit({"restore.snapshot": "dev-control-2-19990101-000000"}).up(succeeds=False).text
    assert snapshot in said
    cluster.edit({"restore.snapshot": snapshot}).up()
    assert notes(cluster) == {"before"}
    cluster.assert_matches_file()
    assert pods(cluster) == running


def test_fresh_certificates_are_left_alone_on_every_control_plane(cluster):
    for node in ("dev-control-2", "dev-control-4"):
        assert cluster.ssh(node, "/var/lib/keelyard/bin/renew-certificates 2>&1") == ""


def test_left_in_the_file_it_never_restores_twice(cluster):
    note(cluster, "later")
    cluster.assert_settled()
    cluster.edit({"pools.control.nodes": [4]}).up()
    cluster.edit({"restore": GONE}).up()
    assert notes(cluster) == {"before", "later"}


def test_a_worker_that_is_down_fails_no_restore(cluster):
    cluster.edit({"pools.general.count": 2}).up()
    cluster.run("keelyard", "backup", "now")
    note(cluster, "lost")
    cluster.inside("kill", "dev-general-2")
    assert "dev-general-2 doesn't answer SSH" in cluster.edit({"restore.snapshot": "latest"}).up().text
    assert notes(cluster) == {"before", "later"}
    cluster.inside("start", "dev-general-2")
    eventually(lambda: "dev-general-2" in cluster.ready_nodes())
    assert "Catch up: dev-general-2" in cluster.up().text
    cluster.assert_matches_file()
    eventually(lambda: cluster.works("keelyard", "status"))


def test_latest_can_be_used_again_though_the_cluster_died_with_it_in_the_file(cluster):
    cluster.run("keelyard", "backup", "now")
    note(cluster, "lost-again")
    cluster.inside("kill", "dev-control-4")
    cluster.edit({"restore": GONE}).up()
    cluster.inside("start", "dev-control-4")
    eventually(lambda: "lost-again" in cluster.run("kubectl", "get", "secrets", succeeds=None).stdout)
    cluster.edit({"restore.snapshot": "latest"}).up()
    assert notes(cluster) == {"before", "later"}
