"""The sandbox keeps to itself, and cleans up after a crash."""

import subprocess
from pathlib import Path

import psutil
import pytest

from tests.support.cluster import Cluster
from tests.support.stacks import SMALL
from tools.sandbox import cache, commands
from tools.sandbox.errors import SandboxError
from tools.sandbox.world import daemons, lifecycle

pytestmark = pytest.mark.cluster


def host():
    cgroups = {path for path in Path("/sys/fs/cgroup").rglob("keelyard-*") if path.is_dir()}
    links = subprocess.run(["ip", "-brief", "link"], capture_output=True, check=True).stdout
    return cgroups, links, Path("/proc/mounts").read_text()


def test_it_has_no_way_out_and_down_cleans_up_after_a_crash(workspace):
    before = host()
    cluster = Cluster(workspace, SMALL)
    cluster.set_faults(steps={"create dev-init": "before"})
    cluster.up(succeeds=False)
    assert len(cluster.machines()) == 3
    assert cluster.run("ip", "route", "show", "default").stdout == ""
    assert host()[1:] == before[1:]

    holder = workspace.home.read("holder")
    processes = psutil.Process(holder["pid"]).children(recursive=True)
    assert "systemd" in {process.name() for process in processes}
    daemons.end(holder)
    with pytest.raises(SandboxError, match="sandbox down"):
        commands.start(workspace.home)

    commands.down(workspace.home)
    assert [process for process in processes if process.is_running()] == []
    assert host() == before
    assert not workspace.home.path.exists()


@pytest.mark.long
def test_it_starts_on_a_machine_that_has_no_node_image_yet(workspace, tmp_path, monkeypatch):
    for slow in ("go", "conda", "pulumi"):
        (tmp_path / slow).symlink_to(cache.root() / slow)
    monkeypatch.setenv("KEELYARD_CACHE", str(tmp_path))
    commands.down(workspace.home)
    commands.start(workspace.home)
    assert lifecycle.is_up(workspace.home)
    assert list(tmp_path.glob("debian/*/rootfs"))
