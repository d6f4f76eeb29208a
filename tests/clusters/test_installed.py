"""A program of the user's own, and an installed Keelyard."""

import os
import shutil
import subprocess

import pytest

from tests.support import installed
from tests.support.cluster import Cluster
from tests.support.stack import ROOT, edited
from tests.support.stacks import SMALL

pytestmark = [pytest.mark.cluster, pytest.mark.release]


def test_the_example_program_builds_a_cluster_and_deploys_its_app(workspace, tmp_path):
    cluster = Cluster(workspace, edited(SMALL, {"pools.general.count": 0}))
    command = [installed.install(tmp_path, "wheel") / "keelyard-sandbox", "up", cluster.write()]
    project = shutil.copytree(ROOT / "examples/program", tmp_path / "project")
    subprocess.run(command, cwd=project, env={**os.environ, "KEELYARD_SANDBOX": str(workspace.home.path)}, check=True)
    assert cluster.get("pod", "app")["status"]["phase"] == "Running"
    cluster.inside("kill", "dev-control-1")
    cluster.destroy()
