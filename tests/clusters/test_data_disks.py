"""A VM on Proxmox with a kernel of its own, under QEMU: real disks, real memory and a real restart."""

import pytest

from tests.support.cluster import Cluster
from tests.support.stack import edited, eventually
from tests.support.stacks import PROXMOX

pytestmark = [pytest.mark.cluster, pytest.mark.long]
WORKER = "dev-general-1"
DATA, RAW = {"size": "1GiB", "mount": "/var/lib/longhorn"}, {"size": "1GiB"}
SETTINGS = edited(
    PROXMOX,
    {
        "pools.control.count": 1,
        "pools.general": {"count": 1, "firstAddress": "192.168.1.21/24", "memory": "2GiB", "dataDisks": [DATA]},
        "ingress.controller": "none",
        "maintenance.securityUpdates": False,
    },
)


@pytest.fixture(scope="module")
def cluster(workspace):
    cluster = Cluster(workspace, SETTINGS)
    cluster.set_faults(virtualMachines=[WORKER])
    cluster.up()
    return cluster


def on_worker(cluster, script):
    return cluster.ssh(WORKER, "sudo sh -e", stdin=script).strip()


def gibibytes(cluster, folder):
    return round(int(on_worker(cluster, f"findmnt -bn -o SIZE {folder}")) / 2**30)


def test_a_new_node_has_its_disk_and_its_hosts_name(cluster):
    assert gibibytes(cluster, DATA["mount"]) == 1
    on_worker(cluster, f"echo precious >{DATA['mount']}/file")
    assert cluster.nodes()[WORKER]["metadata"]["labels"]["topology.kubernetes.io/zone"] == "pve1"


def test_a_disk_grows_and_a_raw_one_is_added_while_the_node_runs(cluster):
    boot = on_worker(cluster, "cat /proc/sys/kernel/random/boot_id")
    cluster.edit({"pools.general.dataDisks": [{**DATA, "size": "3GiB"}, RAW]}).up()
    assert gibibytes(cluster, DATA["mount"]) == 3
    raw = cluster.outputs()["nodes"][WORKER]["disks"]["raw"]
    assert on_worker(cluster, f"blockdev --getsize64 {raw}; blkid -p {raw} || true") == str(2**30)
    assert on_worker(cluster, "cat /proc/sys/kernel/random/boot_id") == boot


def test_a_disk_that_holds_data_is_not_formatted(cluster):
    raw, disks = cluster.outputs()["nodes"][WORKER]["disks"]["raw"], cluster.settings["pools"]["general"]["dataDisks"]
    on_worker(cluster, f"echo no signature | dd of={raw} conv=fsync")
    said = (
        cluster.edit({"pools.general.dataDisks": [disks[0], {**RAW, "name": "raw", "mount": "/mnt/raw"}]})
        .up(succeeds=False)
        .text
    )
    assert "holds data with no file system, so it was neither formatted nor mounted" in said
    assert on_worker(cluster, f"head -n 1 {raw}") == "no signature"
    cluster.edit({"pools.general.dataDisks": disks})


def test_after_a_resize_it_has_the_memory_and_the_disk_was_mounted_before_the_kubelet(cluster):
    cluster.edit({"pools.general.memory": "3GiB", "maintenance.resize": True}).up()
    assert 2.5 < int(cluster.nodes()[WORKER]["status"]["capacity"]["memory"].removesuffix("Ki")) / 2**20 < 3
    assert on_worker(cluster, f"cat {DATA['mount']}/file") == "precious"
    needs = on_worker(cluster, "systemctl show -p Requires -p After kubelet").splitlines()
    assert ["var-lib-longhorn.mount" in line for line in needs] == [True, True]
    cluster.assert_matches_file()
    cluster.run("keelyard", "status")
    cluster.assert_settled()


def test_a_disk_moves_to_another_mount_once_no_pod_uses_it(cluster):
    container = {"name": "user", "image": "busybox:1.37", "command": ["sleep", "9999"]}
    spec = {
        "containers": [{**container, "volumeMounts": [{"name": "data", "mountPath": DATA["mount"]}]}],
        "volumes": [{"name": "data", "hostPath": {"path": DATA["mount"]}}],
        "terminationGracePeriodSeconds": 0,
    }
    cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "user"}, "spec": spec})
    eventually(lambda: cluster.get("pod", "user")["status"]["phase"] == "Running", 300)
    cluster.edit({"pools.general.dataDisks": [{"size": 3, "name": "longhorn", "mount": "/mnt/data"}, RAW]})
    assert "A pod still uses /var/lib/longhorn" in cluster.up(succeeds=False).text
    cluster.kubectl("delete", "pod", "user")
    eventually(lambda: not on_worker(cluster, "crictl ps -aq --name user"))
    kubelet = on_worker(cluster, "systemctl show -P MainPID kubelet")
    cluster.up()
    assert on_worker(cluster, "cat /mnt/data/file; systemctl show -P MainPID kubelet").split() == ["precious", kubelet]


def test_destroy_is_refused_until_the_disks_are_given_up(cluster):
    assert "protected" in cluster.destroy(succeeds=False).text
    assert cluster.steps == []
