"""An autoscaled server through an upgrade, new keys and a restore."""

import pytest

from tests.support.autoscaled import AUTOSCALED, AutoscaledCluster, autoscaled_servers
from tests.support.cluster import BARE
from tests.support.stack import edited, eventually
from tools.sandbox.api.hetzner import SECOND_TOKEN, TOKEN

pytestmark = [pytest.mark.cluster, pytest.mark.long]

NEW_TOKEN = {"HCLOUD_TOKEN": SECOND_TOKEN}


@pytest.fixture(scope="module")
def cluster(workspace):
    settings = {"kubernetes.version": "1.33.4", "pools.general.count": 0, "hetzner.domain": None}
    cluster = AutoscaledCluster(workspace, edited(AUTOSCALED, BARE | settings))
    cluster.up()
    cluster.carry_load(1)
    cluster.ssh("dev-control-1", "/var/lib/keelyard/bin/backup")
    return cluster


def assert_one_works(cluster):
    """Returns its name."""
    eventually(
        lambda: len(autoscaled_servers(cluster)) == 1 and cluster.loaded_nodes() == {*autoscaled_servers(cluster)}
    )
    eventually(lambda: cluster.burst_nodes().keys() == cluster.loaded_nodes())
    assert cluster.kubectl("logs", "deployment/load") == "working\n"
    eventually(lambda: cluster.status().status == 0, 60)
    return cluster.loaded_nodes().pop()


def test_a_restore_forgets_the_server_that_is_gone_and_takes_its_successor_back(cluster):
    old = assert_one_works(cluster)
    cluster.edit({"pools.burst.labels.edition": "second"}).up()
    new = assert_one_works(cluster)
    assert new != old
    cluster.edit({"restore.snapshot": "latest"}).up()
    assert assert_one_works(cluster) == new


def test_an_upgrade_replaces_it(cluster):
    old = assert_one_works(cluster)
    cluster.edit({"kubernetes.version": "1.34.3"}).up()
    assert assert_one_works(cluster) != old
    assert cluster.kubelet_versions() == {"v1.34.3"}


def test_after_a_leak_one_run_leaves_no_server_with_an_old_key(cluster):
    old = assert_one_works(cluster)
    authority = cluster.on_machine(old, "cat /etc/kubernetes/pki/ca.crt").stdout
    cluster.set_faults(revoked=[TOKEN])
    cluster.edit({"kubernetes.caRotation": 1, "ssh.rotation": 1}).up(env=NEW_TOKEN)
    new = assert_one_works(cluster)
    assert authority.strip() not in cluster.on_machine(new, "cat /etc/kubernetes/pki/ca.crt").stdout
    (key,) = cluster.at_hetzner("SshKey")
    assert autoscaled_servers(cluster)[new]["sshKeys"] == [key["id"]]
    assert cluster.up("--expect-no-changes", env=NEW_TOKEN).changes == set()
