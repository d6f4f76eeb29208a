"""From an empty backend: the running cluster is taken back, and then it is rebuilt from the bucket alone."""

import pytest

from tests.support import manual
from tests.support.cluster import Cluster
from tests.support.stack import edited
from tests.support.stacks import SMALL, WITH_COPY
from tools.sandbox import access

pytestmark = [pytest.mark.cluster, pytest.mark.long]


@pytest.fixture(scope="module")
def cluster(workspace):
    cluster = Cluster.serving(workspace, edited(SMALL, {"backup": WITH_COPY}))
    cluster.kubectl("create", "secret", "generic", "kept", "--from-literal=text=canary")
    cluster.run("keelyard", "backup", "now")
    return cluster


def as_documented(cluster, block):
    lines = manual.marked("docs/lost-state.md", block)
    result = cluster.run("bash", "-ec", lines.replace("pulumi up", "pulumi up --yes"))
    access.refresh(cluster.workspace)
    return result


def test_the_running_cluster_is_taken_back(cluster):
    before = cluster.etcd_processes(), cluster.at_hetzner()
    cluster.lose_state()
    assert "run `keelyard recover`" in cluster.preview(succeeds=None).text
    assert as_documented(cluster, "take-back").changes == {"created dev-copy-state", "created cluster-protection"}
    assert (cluster.etcd_processes(), cluster.at_hetzner()) == before
    cluster.edit({"pools.general": {"nodes": [2]}}).up()
    cluster.assert_matches_file()
    cluster.assert_settled()
    assert cluster.lasting_parts() == cluster.first


def test_it_is_rebuilt_with_the_same_ca(cluster, tmp_path):
    (tmp_path / "old").write_text(cluster.outputs()["kubeconfig"])
    cluster.destroy()
    assert cluster.at_hetzner() == []
    cluster.lose_state()
    as_documented(cluster, "rebuild")
    cluster.edit({"restore.snapshot": "latest"})
    cluster.assert_matches_file()
    assert "Hello" in cluster.page()
    old = ["--kubeconfig", tmp_path / "old", "--server", cluster.outputs()["apiEndpoint"]]
    assert cluster.get(*old, "secret", "kept")["data"]["text"] == "Y2FuYXJ5"
    cluster.run("keelyard", "status")
    cluster.assert_settled()
