"""A whole cluster on a template that is shaped like NixOS."""

import pytest

from tests.support.cluster import Cluster
from tests.support.stack import GONE, eventually

pytestmark = [pytest.mark.cluster, pytest.mark.long]


@pytest.fixture(scope="module")
def cluster(workspace):
    return Cluster.from_example(workspace, "nixos/Pulumi.nixos.yaml").edit({"pools.general.count": 0})


def test_all_that_the_template_lacks_is_named_at_once(cluster):
    cluster.configure()  # makes the template, with the example's version
    wrong = {
        "kubernetes.version": "1.33.4",
        "pools.control.kernelModules": ["zfs"],
        "pools.control.sysctls": {"net.core.somaxconn": 7},
    }
    said = cluster.edit(wrong).up(succeeds=False).text
    for words in (
        "kubeadm is 1.34.3, not 1.33.4",
        "kubelet is 1.34.3",
        "zfs is not loaded",
        "net.core.somaxconn=7 is not set",
    ):
        assert words in said
    cluster.edit({**dict.fromkeys(wrong, GONE), "kubernetes.version": "1.34.3"})


def test_it_comes_up_and_keeps_its_address_and_timers_over_a_power_cut(cluster):
    cluster.up()
    cluster.assert_settled(refreshed=True)
    cluster.inside("kill", "dev-control-1")
    cluster.inside("start", "dev-control-1")
    eventually(lambda: cluster.ready_nodes() == {"dev-control-1"})
    cluster.ssh(
        "dev-control-1", "! touch /etc/x && systemctl is-active keelyard-backup.timer && /var/lib/keelyard/bin/backup"
    )


def test_it_is_not_upgraded_in_place(cluster):
    assert "give the pool new numbers" in cluster.refuses({"kubernetes.version": "1.35.1"})
