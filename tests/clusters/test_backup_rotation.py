"""After a new `backup.password`, the old keys open nothing new, and older backups outlast the loss of everything."""

import json
import re

import pytest

from tests.support.cluster import BARE, Cluster
from tests.support.stack import GONE, edited, eventually
from tests.support.stacks import SMALL, WITH_COPY

pytestmark = [pytest.mark.cluster, pytest.mark.long]

CONTROL, HOLDER, ANN = "dev-control-1", "dev-general-1", "ann.lee@example.com"
STATE = "/var/lib/keelyard"
SETTINGS = {"backup": {**WITH_COPY, "volumes": {}}, "addons.localPath": True, "users": {ANN: {"role": "view"}}}


def in_volume(cluster, script):
    """Runs the script in the claim files/data, and returns what it printed."""
    mount = {"volumeMounts": [{"name": "data", "mountPath": "/data"}], "workingDir": "/data"}
    spec = {
        "containers": [{"name": "a", "image": "busybox:1.37", "command": ["sh", "-ec", script], **mount}],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
        "restartPolicy": "Never",
    }
    cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "namespace": "files"}, "spec": spec})
    eventually(lambda: cluster.get("pod", "-n", "files", "a")["status"]["phase"] == "Succeeded")
    said = cluster.kubectl("logs", "-n", "files", "a")
    cluster.kubectl("delete", "pod", "-n", "files", "a")
    return said


def write_and_back_up(cluster, word):
    """Returns the names of the snapshot and of the backup of volumes."""
    in_volume(cluster, f"echo {word} >file")
    cluster.note(word)
    return cluster.run("keelyard", "backup", "now").stdout.split()


@pytest.fixture(scope="module")
def cluster(workspace):
    cluster = Cluster(workspace, edited(SMALL, {**BARE, **SETTINGS, "hetzner.domain": GONE}))
    cluster.up()
    cluster.kubectl("create", "namespace", "files")
    size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    metadata = {"name": "data", "namespace": "files"}
    cluster.apply({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": size})
    cluster.older = write_and_back_up(cluster, "before")
    cluster.ssh(
        CONTROL, f"mkdir /root/old && cp -p {STATE}/bin/backup {STATE}/bin/volumes {STATE}/copies.key /root/old"
    )
    (cluster.home.path / "old-kubeconfig").write_text(cluster.run("keelyard", "kubeconfig", ANN).stdout)

    cluster.settings["users"][ANN]["expires"] = "2099-06-30"
    cluster.said = cluster.edit({"backup.password": "another password that is long enough"}).up().text
    cluster.listed = cluster.run("keelyard", "backup", "list").stdout
    cluster.newer = write_and_back_up(cluster, "after")
    return cluster


def test_the_run_leaves_the_older_backups_and_a_new_snapshot_in_every_place(cluster):
    assert "has not moved" not in cluster.said
    rows = [line for line in cluster.listed.splitlines() if line.startswith(CONTROL)]
    assert rows[0].startswith(cluster.older[0]) and len(rows) >= 2
    assert all(row.endswith(f"bucket, {CONTROL}, {HOLDER}") for row in rows), rows
    assert cluster.older[1] in cluster.listed
    assert len(cluster.ssh(HOLDER, f"ls {STATE}/held").split()) == 1
    cluster.run("keelyard", "status")
    cluster.assert_settled()


def test_the_old_keys_open_nothing_that_was_written_since(cluster):
    """The old programs are pointed at the new repositories, so only their keys are old."""
    (suffix,) = re.findall(r"^backups(.*)$", cluster.ssh(CONTROL, f"ls {STATE}"), re.MULTILINE)

    def run_old(program, edits, words):
        script = f"sed '{edits}' /root/old/{program} >/root/old/moved; bash /root/old/moved {words}"
        return cluster.on_machine(CONTROL, script, succeeds=None)

    assert run_old("backup", "", f"fetch {cluster.older[0]} /dev/null").status == 0
    fetched = run_old("backup", f"s/^SUFFIX=.*/SUFFIX={suffix}/", f"fetch {cluster.newer[0]} /dev/null")
    assert (fetched.status, fetched.stderr.count("wrong password")) == (1, 2)  # its own repository, and the bucket's

    def volume_backups(edits):
        return [one["name"] for one in json.loads(run_old("volumes", edits, "list").stdout)["backups"]]

    assert volume_backups("") == [cluster.older[1]]
    assert volume_backups(f"/^VOLUMES_REMOTE=/s/-volumes/&{suffix}/") == []

    address = cluster.outputs()["nodes"][HOLDER]["address"]
    login = (
        f"echo copies | ssh -o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null {address} -i"
    )
    assert CONTROL in cluster.on_machine(CONTROL, f"{login} {STATE}/copies.key").stdout
    assert "Permission denied" in cluster.on_machine(CONTROL, f"{login} /root/old/copies.key", succeeds=False).stderr


def test_a_person_with_a_new_date_needs_the_new_kubeconfig(cluster):
    old, new = (cluster.home.path / f"{which}-kubeconfig" for which in ("old", "new"))
    new.write_text(cluster.run("keelyard", "kubeconfig", ANN).stdout)
    assert re.search(rf"{ANN}-[0-9a-f]{{8}}\b", cluster.kubectl("--kubeconfig", new, "auth", "whoami"))
    assert HOLDER in cluster.kubectl("--kubeconfig", new, "get", "nodes")
    assert "forbidden" in cluster.run("kubectl", "--kubeconfig", old, "get", "nodes", succeeds=False).stderr


def test_after_a_total_loss_the_new_password_brings_the_older_backups_back(cluster):
    cluster.destroy()
    cluster.lose_state()
    cluster.run("keelyard", "recover", "--machines-gone")
    restore = dict(zip(("snapshot", "volumes"), cluster.older, strict=True))
    cluster.edit({"restore": restore, "maintenance.allowDataLoss": [HOLDER]}).up()
    assert cluster.notes() == {"before"}
    assert in_volume(cluster, "cat file") == "before\n"
    assert {*cluster.older, *cluster.newer} <= {*cluster.run("keelyard", "backup", "list", "--names").stdout.split()}


def test_older_backups_expire_by_keep_and_a_folder_that_is_gone_is_no_gap(cluster):
    cluster.edit({"restore": GONE, "backup.keep": 1, "backup.volumes.keep": 1}).up()
    newest = cluster.run("keelyard", "backup", "now").stdout.split()
    names = cluster.run("keelyard", "backup", "list", "--names").stdout.split()
    assert {*newest} <= {*names} and {*names}.isdisjoint(cluster.older)
    elsewhere = f"sed 's/^EARLIER_SUFFIXES=.*/EARLIER_SUFFIXES=(-gone)/' {STATE}/bin/backup >/root/b; bash /root/b list"
    listed = cluster.on_machine(CONTROL, elsewhere)
    assert (newest[0] in listed.stdout, listed.stderr) == (True, "")
