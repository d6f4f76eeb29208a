"""A small cluster of each release is taken over with no machine replaced or restarted."""

import pytest

from tests.support.cluster import Cluster
from tests.support.released import RELEASES
from tests.support.stacks import SMALL
from tests.support.takeover import take_over
from tests.support.workspace import HOME
from tools.sandbox import commands

pytestmark = [pytest.mark.cluster, pytest.mark.long]


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_cluster_is_taken_over_and_goes_on_serving(workspace, tmp_path, release):
    commands.down(HOME)  # each release gets a sandbox of its own
    cluster = Cluster.released(commands.start(HOME), SMALL, tmp_path, release=release)
    cluster.deploy_page()
    take_over(cluster)
    cluster.assert_matches_file()
    assert "Hello" in cluster.page()
    assert cluster.get("daemonset", "-n", "kube-system", "network-policy")["status"]["numberReady"] == 2
