"""Backups in S3, a restore from there, and the credentials that must last."""

import pytest

from tests.support.cluster import Cluster
from tests.support.stack import edited, eventually
from tests.support.stacks import SMALL, WITH_COPY

pytestmark = [pytest.mark.cluster, pytest.mark.long]

BACKUP = "/var/lib/keelyard/bin/backup"


@pytest.fixture(scope="module")
def cluster(workspace):
    cluster = Cluster(workspace, edited(SMALL, {"backup": {"keep": 2, **WITH_COPY}}))
    cluster.up()
    cluster.deploy_page()
    cluster.kubeconfig = cluster.outputs()["kubeconfig"]
    return cluster


def note(cluster, name):
    cluster.kubectl("create", "secret", "generic", name, f"--from-literal=text=canary-{name}")


def test_with_every_control_plane_gone_it_stops_and_then_restores_from_s3(cluster):
    note(cluster, "later")
    snapshot = cluster.ssh("dev-control-1", BACKUP).strip()
    cluster.inside("delete_at_hetzner", "Server", {"name": "dev-control-1"})
    cluster.run("pulumi", "refresh", "--yes", "--target", "**:Server::*")
    said = cluster.up(succeeds=False).text
    assert "never starts an empty cluster" in said
    assert snapshot in cluster.ssh("dev-control-1", f"{BACKUP} list; test ! -e /etc/kubernetes/admin.conf")

    cluster.edit({"restore.snapshot": snapshot}).up()
    assert cluster.outputs()["kubeconfig"] == cluster.kubeconfig
    assert cluster.get("secret", "later")["data"]["text"] == "Y2FuYXJ5LWxhdGVy"
    cluster.assert_matches_file()
    assert "Hello" in cluster.page()


def test_certificates_renew_on_the_node(cluster):
    def serial():
        return cluster.ssh(
            "dev-control-1",
            "openssl s_client -connect 127.0.0.1:6443 </dev/null 2>/dev/null | openssl x509 -noout -serial",
        )

    before, renew = serial(), "/var/lib/keelyard/bin/renew-certificates"
    cluster.ssh(
        "dev-control-1",
        "systemctl is-active keelyard-renew-certificates.timer && systemctl start keelyard-renew-certificates",
    )
    assert serial() == before
    cluster.apply(
        {
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": "keelyard-renewal", "namespace": "kube-system"},
        }
    )
    assert "Another control plane is renewing" in cluster.ssh("dev-control-1", f"{renew} 400")
    cluster.kubectl("delete", "lease", "-n", "kube-system", "keelyard-renewal")
    cluster.ssh("dev-control-1", f"{renew} 400")
    assert serial() != before
    eventually(lambda: len(cluster.ready_nodes()) == 2)


def test_a_rotation_shuts_out_the_old_credential(cluster, tmp_path):
    (tmp_path / "old").write_text(cluster.kubeconfig)
    cluster.edit({"admin.rotation": 1}).up()
    assert "Forbidden" in cluster.run("kubectl", "--kubeconfig", tmp_path / "old", "get", "nodes", succeeds=False).text
    assert len(cluster.nodes()) == 2


def test_scheduled_backups_are_encrypted_and_pruned_and_a_failure_shows(cluster):
    def state():
        return cluster.get("node", "dev-control-1")["metadata"]

    cluster.edit({"backup.every": "2s"}).up()
    seen = set()
    eventually(lambda: seen.add(state()["annotations"].get("keelyard/last-backup")) or len(seen) > 4, 240)
    assert len(cluster.ssh("dev-control-1", "ls /var/lib/keelyard/backups/snapshots").split()) <= 3
    cluster.ssh("dev-control-1", "! grep -r /registry/ /var/lib/keelyard/backups")

    cluster.ssh("dev-control-1", "flock /run/keelyard-backup.lock mv /var/lib/keelyard/backups/keys /root")
    eventually(lambda: state()["labels"]["keelyard/backup"] == "failing")
    assert state()["annotations"]["keelyard/backup-error"]
