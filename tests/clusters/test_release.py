"""On each site, a cluster that the newest release built is taken over by today's code, and lives on."""

import pytest

from tests.support.cluster import Cluster
from tests.support.stack import edited
from tests.support.stacks import PROXMOX, SMALL
from tests.support.takeover import take_over
from tests.support.workspace import HOME
from tools.sandbox import commands

pytestmark = [pytest.mark.cluster, pytest.mark.release]

BACKUP = "sudo /var/lib/keelyard/bin/backup"
OLD = {"kubernetes.version": "1.33.4"}


def host(number):
    return {"address": f"192.168.1.{number}", "user": "ops"}


HOSTS = {
    "apiEndpoint": {"virtualIp": "192.168.1.10"},
    "pools": {"control": {"role": "control-plane", "hosts": {"a": host(50)}}, "general": {"hosts": {"a": host(51)}}},
}
# The first file, the edit that scales it, and what else the upgrade asks for.
SITES = {
    "hetzner": (edited(SMALL, OLD), {"pools.general.count": 2}, {}),
    "proxmox": (
        edited(PROXMOX, {**OLD, "pools.control.count": 1, "pools.general.count": 1}),
        {"pools.control.count": 3},
        {},
    ),
    "hosts": (edited(HOSTS, OLD), {"pools.general.hosts.b": host(52)}, {"kubernetes.packages.containerd": "docker"}),
}


@pytest.fixture(scope="module", params=SITES)
def cluster(request, tmp_path_factory, workspace):
    commands.down(HOME)  # each site gets a sandbox of its own
    settings, scaling, upgrading = SITES[request.param]
    cluster = Cluster.released(commands.start(HOME), settings, tmp_path_factory.mktemp("release"))
    cluster.scaling, cluster.upgrading = scaling, upgrading
    cluster.deploy_page()
    cluster.kubectl("create", "secret", "generic", "before", "--from-literal=text=canary")
    cluster.snapshot = cluster.ssh(cluster.planned()[0].name, BACKUP).strip()
    cluster.kubectl("create", "secret", "generic", "after")
    return cluster


def test_todays_code_disturbs_nothing_and_then_has_nothing_to_do(cluster):
    take_over(cluster)


def test_it_scales(cluster):
    cluster.edit(cluster.scaling).up()
    cluster.assert_matches_file()


def test_it_upgrades(cluster):
    cluster.edit({"kubernetes.version": "1.34.3", **cluster.upgrading}).up()
    cluster.assert_matches_file()
    assert cluster.etcd_versions() == {"3.6.5"}
    for name, node in cluster.nodes().items():
        assert node["status"]["nodeInfo"]["kubeletVersion"] == "v1.34.3"
        runtime = node["status"]["nodeInfo"]["containerRuntimeVersion"]
        assert runtime.startswith("containerd://2." if cluster.upgrading else "containerd://1.7.")
        if cluster.upgrading:
            log = cluster.ssh(name, "sudo cat /var/log/keelyard/upgrade-node.log")
            assert log.index("Ready on containerd 2") < log.index("running kubeadm upgrade")


def test_it_restores_a_snapshot_that_the_release_took(cluster):
    cluster.edit({"restore.snapshot": cluster.snapshot}).up()
    cluster.assert_matches_file()
    assert {secret["metadata"]["name"] for secret in cluster.get("secrets")["items"]} == {"before"}
    assert cluster.get("secret", "before")["data"]["text"] == "Y2FuYXJ5"
    cluster.kubectl("rollout", "status", "deployment/hello", "--timeout=120s", "--request-timeout=0")
