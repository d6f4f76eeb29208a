"""New SSH keys on a Proxmox VM, and on an existing host whose user is not root and has keys of the owner's."""

from contextlib import suppress

import psutil
import pytest

from components.ssh.keys import public_half
from tests.support.cluster import BARE, Cluster
from tests.support.stack import GONE, edited, eventually
from tests.support.stacks import PROXMOX
from tools.sandbox.lan import hosts

pytestmark = [pytest.mark.cluster, pytest.mark.long]

VM, HOST = "dev-control-1", "dev-shelf-nuc"
KEY_FILE, OPTION = "/home/ops/.ssh/authorized_keys", "no-agent-forwarding"


@pytest.fixture(scope="module")
def cluster(workspace):
    pools = {"pools.control.count": 1, "pools.general": GONE}
    shelf = {"pools.shelf.hosts": {"nuc": {"address": "192.168.1.50", "user": "ops"}}}
    cluster = Cluster(workspace, edited(PROXMOX, {**BARE, **pools, **shelf}))
    cluster.up()
    return cluster


def key_file(cluster, name, text):
    file = cluster.home.path / name
    file.touch(0o600)
    file.write_text(text)
    return file


def login(cluster, key, name, command):
    """Returns the words of an ssh that has this key and no other."""
    config = cluster.outputs()["sshConfig"].splitlines()
    own = "\n".join(line for line in config if not line.lstrip().startswith(("IdentityFile", "UserKnownHostsFile")))
    known = key_file(cluster, "known", cluster.outputs()["knownHosts"])
    options = ("-i", key, f"-oUserKnownHostsFile={known}", "-oIdentitiesOnly=yes", "-oBatchMode=yes")
    return ["ssh", "-F", key_file(cluster, "plain-config", own), *options, name, command]


def is_refused(cluster, key, name):
    result = cluster.run(*login(cluster, key, name, "true"), succeeds=None)
    assert result.status == 0 or "Permission denied" in result.stderr, result.stderr
    return result.status != 0


def session(cluster, key, name):
    process = cluster.start(*login(cluster, key, name, "echo in; cat"))
    assert process.stdout.readline() == "in\n"
    return process


def kill_up_at(cluster, name, file):
    """Kills a run as soon as the machine has that file."""
    cluster.configure()
    run = cluster.start("pulumi", "up", "--yes", "--skip-preview")
    cluster.on_machine(name, f"timeout 90 sh -c 'until [ -e {file} ]; do sleep 0.05; done'")
    for process in psutil.Process(run.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    run.communicate()
    assert run.returncode != 0
    cluster.run("pulumi", "cancel", "--yes")


def test_a_run_that_is_killed_and_resumed_shuts_out_the_old_keys_and_their_sessions_alone(cluster):
    stacks = cluster.first_key = key_file(cluster, "stacks-key", cluster.outputs()["sshPrivateKey"])
    old, new, owners = (hosts.key(cluster.home, name) for name in ("login", "new", "owner"))
    owners_line = f"{public_half(owners.read_text())} the owner"
    cluster.on_machine(HOST, f"sed -i 's/^ssh-/{OPTION} &/' {KEY_FILE}; echo '{owners_line}' >>{KEY_FILE}")
    stolen, kept = [session(cluster, stacks, VM), session(cluster, old, HOST)], session(cluster, owners, HOST)
    boots, pods = cluster.boots(), cluster.etcd_processes()

    hosts.give_key(cluster.edit({"ssh.rotation": 1}).home, "new")
    kill_up_at(cluster, VM, "/etc/ssh/keelyard-revoked-keys")
    for name in (VM, HOST):
        assert cluster.run("keelyard", "ssh", name, "echo", "in").stdout == "in\n"
    cluster.up()

    assert is_refused(cluster, stacks, VM) and is_refused(cluster, old, HOST)
    assert not is_refused(cluster, key_file(cluster, "new-key", cluster.outputs()["sshPrivateKey"]), VM)
    lines = [line for line in cluster.on_machine(HOST, f"cat {KEY_FILE}").stdout.splitlines() if "restrict" not in line]
    assert set(lines) - {""} == {owners_line, f"{OPTION} {public_half(new.read_text())} keelyard"}
    eventually(lambda: all(process.poll() is not None for process in stolen), 20)
    assert kept.communicate("still here")[0] == "still here"
    assert (cluster.boots(), cluster.etcd_processes()) == (boots, pods)
    cluster.assert_settled()
    cluster.run("keelyard", "status")


def test_the_old_key_stays_out_when_cloud_init_adds_it_again(cluster):
    old = public_half(cluster.first_key.read_text())
    has_it = f"grep -qF '{old}' /home/*/.ssh/authorized_keys"
    assert cluster.on_machine(VM, has_it, None).status != 0
    cluster.on_machine(VM, f"cloud-init single --name ssh --frequency always && {has_it}")
    assert is_refused(cluster, cluster.first_key, VM)
    cluster.run("keelyard", "ssh", VM, "true")


def test_destroy_resets_the_host_with_the_new_key(cluster):
    cluster.destroy()
    assert cluster.machines() == set()
    cluster.on_machine(HOST, "test ! -e /var/lib/keelyard && test ! -e /etc/kubernetes/kubelet.conf")
