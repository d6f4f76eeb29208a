"""Things go wrong on real nodes, and `pulumi up` again finishes the job."""

import json
import time

import psutil
import pytest

from tests.support.cluster import Cluster
from tests.support.stack import edited, eventually
from tests.support.stacks import SMALL
from tools.sandbox.nodes.machine import Machine

pytestmark = [pytest.mark.cluster, pytest.mark.long]

HOLD_APT = "import fcntl, time; fcntl.lockf(lock := open('/var/lib/dpkg/lock-frontend', 'w'), 2); time.sleep(35)"
ROUGH_FIRST_BOOT = {
    # sshd answers, with the wrong keys, before cloud-init has put any in.
    "bootcmd": [
        [
            "cloud-init-per",
            "once",
            "early",
            "sh",
            "-c",
            "mkdir -p /run/sshd; ssh-keygen -A; timeout 12 /usr/sbin/sshd -D; true",
        ]
    ],
    "runcmd": [["systemd-run", "python3", "-c", HOLD_APT]],
}


@pytest.fixture(scope="module")
def cluster(workspace):
    return Cluster(workspace, edited(SMALL, {"kubernetes.version": "1.33.4"}))


def on_machine(cluster, name, command):
    """Without SSH, which is what these tests break."""
    return cluster.run(*Machine(cluster.home, name).runc, "exec", name, "sh", "-c", command, succeeds=None)


def up_until(cluster, name, words):
    """Starts a run, and returns it once the machine's log has these words."""
    cluster.configure()
    run = cluster.start("pulumi", "up", "--yes", "--skip-preview")
    logs = Machine(cluster.home, name).folder / "upper/var/log/keelyard"
    eventually(lambda: run.poll() is not None or any(words in log.read_text() for log in logs.glob("*")), 600)
    assert run.poll() is None, run.communicate()[0][-3000:]
    return run


def test_a_rough_first_boot_and_ssh_cut_in_the_middle_of_init(cluster):
    outages = dict.fromkeys(("pkgs.k8s.io", "registry.k8s.io"), time.time() + 120)
    cluster.set_faults(
        vendorData=f"#cloud-config\n{json.dumps(ROUGH_FIRST_BOOT)}", interface="ens10", attachDelay=8, outages=outages
    )
    run = up_until(cluster, "dev-control-1", "running kubeadm init")
    on_machine(cluster, "dev-control-1", "pkill sshd-session")
    run.communicate()
    assert run.returncode != 0
    cluster.set_faults()
    cluster.up()
    cluster.assert_matches_file()
    assert cluster.ssh("dev-control-1", "grep -c 'running kubeadm init' /var/log/keelyard/init.log") == "1\n"


def test_a_control_planes_join_is_cut_and_then_pulumi_is_killed(cluster):
    run = up_until(cluster.edit({"pools.control.count": 3}), "dev-control-2", "Announced new etcd member")
    on_machine(cluster, "dev-control-2", "pkill sshd-session; pkill kubeadm")
    run.communicate()
    run = up_until(cluster, "dev-control-3", "running kubeadm join")
    for process in psutil.Process(run.pid).children(recursive=True):
        process.kill()
    run.communicate()
    cluster.run("pulumi", "cancel", "--yes")
    cluster.up()
    cluster.assert_matches_file()


def test_a_full_disk_is_named_within_a_screen(cluster):
    small = {"bootcmd": ["mount -t tmpfs -o size=8m tmpfs /var/cache/apt"]}
    cluster.set_faults(vendorData=f"#cloud-config\n{json.dumps(small)}")
    said = cluster.edit({"pools.general.count": 2}).up(succeeds=False).text
    cluster.set_faults()
    # Pulumi prints a block for each resource, in no fixed order, and an empty line ends it.
    error = said[said.rindex("failed: dev-general-2: ") :].partition("\n\n")[0]
    assert "A disk is full" in error
    assert len(error.splitlines()) < 25
    on_machine(cluster, "dev-general-2", "umount /var/cache/apt")
    cluster.up()
    cluster.assert_matches_file()


def test_a_power_cut_during_an_upgrade(cluster):
    run = up_until(cluster.edit({"kubernetes.version": "1.34.3"}), "dev-control-2", "restarting the kubelet")
    cluster.inside("kill", "dev-control-2")
    cluster.inside("start", "dev-control-2")
    run.communicate(timeout=300)
    assert run.returncode != 0
    cluster.up()
    cluster.assert_matches_file()
    assert {node["status"]["nodeInfo"]["kubeletVersion"] for node in cluster.nodes().values()} == {"v1.34.3"}
    cluster.assert_settled()
