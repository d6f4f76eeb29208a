"""Secrets are where docs/security.md says, and nowhere else."""

import base64
import json
import re
import threading

import psutil
import pytest

from components.kubeadm.identity import Identity
from tests.support.cluster import Cluster
from tests.support.stacks import SMALL
from tools.sandbox.api.hetzner import TOKEN

pytestmark = [pytest.mark.cluster, pytest.mark.long]


def watch_command_lines(seen, stop):
    while not stop.wait(0.05):
        seen.update(" ".join(process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"]))


@pytest.fixture(scope="module")
def cluster(workspace):
    cluster, lines, stop = Cluster(workspace, SMALL), set(), threading.Event()
    threading.Thread(target=watch_command_lines, args=(lines, stop), daemon=True).start()
    cluster.shown = cluster.up("--diff").text
    cluster.edit({"pools.general.kernelModules": ["no_such_module"], "admin.rotation": 1})
    cluster.shown += (
        cluster.preview("--json").text + cluster.preview("--diff").text + cluster.up("--diff", succeeds=False).text
    )
    cluster.edit({"pools.general.kernelModules": []}).up()
    stop.set()
    cluster.shown += "\n".join(lines)
    return cluster


@pytest.fixture(scope="module")
def canaries(cluster):
    """A line of every key that the stack holds, as it is and as a kubeconfig would encode it."""
    state = json.loads(cluster.run("pulumi", "stack", "export", "--show-secrets").stdout)["deployment"]["resources"]
    stashes = {r["urn"].rpartition("::")[2]: r["outputs"]["output"] for r in state if r["type"].endswith("Stash")}
    identity, keys, admin = (
        json.loads(stashes[f"cluster-{name}"]["plaintext"]) for name in ("identity", "ssh-keys", "admin-1")
    )
    pems = {name: pair["key"] for name, pair in identity.items() if name != "seed"} | {"admin": admin["key"]}
    return {
        **{name: pem.splitlines()[1] for name, pem in pems.items()},
        **{f"{name}, encoded": base64.b64encode(pem.encode()).decode()[52:110] for name, pem in pems.items()},
        **{purpose: Identity(identity).secret(purpose) for purpose in ("backups", "encryption at rest")},
        "ssh": keys["private"].splitlines()[3],
        "seed": identity["seed"],
        "host key seed": keys["seed"],
        "token": TOKEN,
    }


def found_in(text, canaries):
    return {name for name, canary in canaries.items() if canary in text}


def found_on(cluster, node, folders, canaries):
    search = f"grep -rhoaF -D skip -f - {folders} 2>/dev/null; true"
    return found_in(cluster.ssh(node, search, stdin="\n".join(canaries.values())), canaries)


def test_output_process_lists_state_and_user_data_hold_none(cluster, canaries):
    assert "no_such_module" in cluster.shown
    user_data = "".join(server["userData"] for server in cluster.at_hetzner("Server"))
    assert found_in(cluster.shown + cluster.run("pulumi", "stack", "export").stdout + user_data, canaries) == set()
    assert "PRIVATE KEY" not in cluster.shown


def test_only_control_planes_hold_the_clusters_keys(cluster, canaries):
    disk = "/etc /root /run /tmp /var/log /var/lib/keelyard /var/lib/kubelet /var/lib/cloud"
    for machine in ("dev-general-1", "dev-gateway"):
        assert found_on(cluster, machine, disk, canaries) == set()
    expected = {"ca", "etcd/ca", "front-proxy-ca", "serviceAccounts", "backups", "encryption at rest"}
    assert found_on(cluster, "dev-control-1", disk, canaries) == expected
    assert found_on(cluster, "dev-control-1", "/var/log", canaries) == set()


def test_the_host_key_in_the_user_data_no_longer_matters(cluster):
    offered = cluster.ssh("dev-general-1", "ssh-keyscan 127.0.0.1 2>/dev/null")
    assert set(re.findall(r"^127.0.0.1 (\S+)", offered, re.MULTILINE)) == {"ssh-ed25519"}


def test_the_defaults(cluster):
    assert cluster.get("secrets", "-n", "kube-system")["items"] == []
    cluster.kubectl("create", "secret", "generic", "canary", "--from-literal=text=in-the-clear")
    stored = base64.b64decode(
        json.loads(cluster.etcdctl("get", "/registry/secrets/default/canary", "-w", "json"))["kvs"][0]["value"]
    )
    assert stored.startswith(b"k8s:enc:secretbox:")
    assert b"in-the-clear" not in stored
    assert {"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction"} <= set(
        cluster.flags_of("dev-control-1", "kube-apiserver")
    )
    cluster.ssh(
        "dev-general-1",
        f"curl -sk -m 3 https://{cluster.outputs()['nodes']['dev-control-1']['address']}:2379/version",
        succeeds=False,
    )
    assert "passwordauthentication no" in cluster.ssh("dev-general-1", "sshd -T")


def test_a_package_key_with_another_fingerprint_is_refused(cluster):
    cluster.edit({"pools.general.count": 2}).configure()
    cluster.run("pulumi", "config", "set", "--path", "kubernetes.packages.keyFingerprint", "A" * 40)
    assert (
        f"does not hold the key {'A' * 40}"
        in cluster.run("pulumi", "up", "--yes", "--skip-preview", succeeds=False).text
    )
    cluster.edit({"pools.general.count": 1}).up()


def test_a_wrong_host_key_stops_the_run_before_anything_is_sent(cluster):
    new_key = "rm /etc/ssh/ssh_host_* && ssh-keygen -A && systemctl reload ssh"
    cluster.ssh("dev-control-1", f"rm /var/log/keelyard/*; {new_key}")
    assert "its host key is not the pinned one" in cluster.edit({"admin.rotation": 2}).up(succeeds=False).text
    assert "is not the pinned one" in cluster.edit({"admin.rotation": 1, "backup.keep": 3}).up(succeeds=False).text
    assert list((cluster.home.path / "machines/dev-control-1/upper/var/log/keelyard").iterdir()) == []
