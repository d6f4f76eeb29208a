"""Runs that go wrong on the real engine, with recorded steps."""

import shlex
import signal

import pytest

from tests.support.stack import ROOT, eventually
from tools.sandbox.api import hetzner, proxmox
from tools.sandbox.hetzner import project
from tools.sandbox.plugins import journal

pytestmark = pytest.mark.usefixtures("warm_python")


def test_sigterm_and_then_a_destroy_that_fails(user_of):
    user = user_of("hetzner")
    user.workspace.set_up(ROOT)
    project.provide(user.home, "SshKey", "mine", labels={"keelyard/cluster": "mine"}, publicKey="ssh-ed25519 AAAA")
    user.set_faults(steps={"delete cluster": "before", "delete cluste[r]": "before"})  # the SSH key, at both tries
    process = user.start("--yes")
    eventually(lambda: process.poll() or any(step["type"].endswith(":Server") for step in journal.read(user.home)), 600)
    locks = {lock: lock.read_bytes() for lock in user.folder.glob("state/**/locks/**/*.json")}
    process.send_signal(signal.SIGTERM)
    user.expect(process, 3)
    (folder,) = user.kept
    assert "2 x cpx22" in user.screen.partition("== build")[0], "the cost is that of the cluster at its largest"
    assert user.results == {
        "build one control plane": "stopped by SIGTERM",
        "destroy": "FAILED",
        "destroy again": "FAILED",
        "ask the cloud what is left": "FAILED",
    }
    assert user.at_cloud() == [folder.name]
    assert f"- Failed: it still has ssh key {folder.name}\n" in user.report
    assert "injected failure" in user.report
    assert hetzner.TOKEN not in user.screen + user.report
    assert folder.stat().st_mode & 0o077 == 0

    assert locks
    for lock, content in locks.items():  # as a Pulumi that was killed leaves it
        lock.parent.mkdir(parents=True, exist_ok=True)
        lock.write_bytes(content)
    user.run(*shlex.split(user.screen.partition("in the environment, run:\n")[2].splitlines()[0])[2:], status=0)
    assert (user.at_cloud(), user.kept) == ([], [])
    assert list((user.home.path / "backend").iterdir()) == [], "the user's own backend"
    assert not (user.home.path / "pulumi/credentials.json").exists(), "the user's own login"


def test_a_failed_check_cleans_up_and_its_report_holds_no_secret(user_of):
    user = user_of("proxmox")
    user.workspace.set_up(ROOT)
    secrets = 'cat kubeconfig sshPrivateKey; cat passphrase; echo; echo "${PROXMOX_VE_API_TOKEN#*=}"'
    user.install("kubectl", f"({secrets}) | tee {user.folder}/leaked; echo the nodes are not Ready; exit 1")
    user.run(typed="yes\n", status=1)
    assert user.results == {
        "build one control plane": "passed",
        "check the new cluster": "FAILED",
        "destroy": "passed",
        "ask the cloud what is left": "passed",
    }
    assert "the cloud's API lists the machines" in user.report
    assert "the nodes are not Ready" in user.report
    assert (user.at_cloud(), user.kept) == ([], [])
    leaked = [word for word in (user.folder / "leaked").read_text().split() if len(word) > 35]
    assert len(leaked) > 8
    assert proxmox.TOKEN.rpartition("=")[2] in leaked
    assert [word for word in leaked if word in user.screen + user.report] == []
