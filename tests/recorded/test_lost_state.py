"""`backup.password` and `keelyard recover`, on the real engine and a real S3 server."""

import json
import re

import pytest

from components.features.state_copy import sealing
from components.ssh.keys import compact
from tests.support.bucket import served
from tests.support.model import done, tell
from tests.support.stack import GONE, Stack, edited
from tests.support.stacks import PROXMOX, SMALL, WITH_COPY
from tools.sandbox import commands
from tools.sandbox.api import hetzner, proxmox
from tools.sandbox.internet import s3
from tools.sandbox.lan import hosts
from tools.sandbox.recorder import machines
from tools.sandbox.world import actions, daemons

AT_HOME = edited(
    PROXMOX,
    {"pools.control.count": 1, "pools.general.count": 1, "pools.shelf.hosts": {"nuc": {"address": "192.168.1.50"}}},
)


@pytest.fixture
def with_bucket():
    """The recorded machines run no restic, so the bucket that it would make is made here."""
    with commands.without_nodes() as workspace, served(workspace.home, 3) as client:

        def stack(settings, name="dev"):
            made = Stack(workspace, {**settings, "backup": WITH_COPY}, name)
            made.copies = lambda: {
                one.object_name: client.get_object("etcd", one.object_name).data for one in client.list_objects("etcd")
            }
            made.delete_copy = lambda name: client.remove_object("etcd", name)
            return made

        yield stack


def opened(stack):
    (sealed,) = stack.copies().values()
    return json.dumps(sealing.unseal("", sealed, stack.settings["backup"]["password"]))


def refusal(stack, *flags):
    result = stack.run("keelyard", "recover", *flags, succeeds=False)
    assert result.status == 2 and "Traceback" not in result.text
    return result.stderr


@pytest.mark.long
def test_the_copy_lacks_the_apps_secrets_and_the_run_after_recover_applies_them_again(with_bucket):
    stack = with_bucket(edited(SMALL, {"apps.secrets": {"shop/database": {"password": "canary"}}}))
    stack.up()
    assert not re.search("canary|Y2FuYXJ5", opened(stack))
    stack.lose_state()
    stack.run("keelyard", "recover")
    assert "created cluster-secret/shop/database" in stack.up().changes
    stack.assert_settled()


def test_vms_and_hosts_come_back_and_the_copy_holds_no_credential_of_the_user(with_bucket):
    stack = with_bucket(AT_HOME)
    stack.up()
    outputs, copy = stack.outputs(), opened(stack)
    key = hosts.key(stack.home, "login").read_text()
    secrets = [proxmox.TOKEN.rpartition("=")[2], s3.SECRET_KEY, *key.split("\n")[3:-2], compact(key).split("\n")[1]]
    assert [secret for secret in secrets if secret in copy] == []
    assert b"urn:pulumi" not in b"".join(stack.copies().values())

    stack.lose_state()
    assert "has the state of dev again" in stack.run("keelyard", "recover").stdout
    assert "PRIVATE KEY" not in stack.workspace.state_file("dev").read_text()
    result = stack.up()
    assert "Repeat: every step" in result.text
    made = {change for change in result.changes if not change.startswith("updated ")}
    assert made == {"created dev-copy-state", "created cluster-protection", "deleted cluster-recovered"}
    assert [step for step in stack.steps if not step["type"].startswith(("ssh", "command:remote"))] == []
    assert (done(stack, "-join"), stack.outputs()) == (set(), outputs)
    stack.destroy()
    assert "dev-shelf-nuc-release" in {step["name"] for step in stack.steps}
    assert list(stack.home.read("proxmox")["vms"]) == ["9000"]


@pytest.mark.long
def test_a_copy_follows_the_edits_and_serves_a_stack_of_another_name(with_bucket):
    def set_token(stack):
        stack.configure()
        stack.run("pulumi", "config", "set", "--secret", "hcloud:token", hetzner.TOKEN)

    without_token = {"HCLOUD_TOKEN": ""}
    stack = with_bucket(edited(SMALL, {"pools.general.count": 2, "addons.csi": True}))
    stack.up()
    first = stack.copies()
    stack.assert_settled()
    assert stack.copies() == first
    stack.delete_copy(*first)
    assert "no longer has" in stack.preview().text
    assert stack.up().changes == {"updated dev-copy-state"}
    assert stack.copies().keys() == first.keys()
    stack.assert_settled()
    stack.edit({"pools.general.count": 1, "backup.password": "another password, as long"})
    set_token(stack)
    stack.run("pulumi", "up", "--yes", "--skip-preview", env=without_token)
    assert hetzner.TOKEN not in opened(stack) and "Server::dev-general-2" not in opened(stack)
    kubeconfig, made = stack.outputs()["kubeconfig"], stack.at_hetzner()

    stack.lose_state()
    other = with_bucket(stack.settings, "other").edit({"backup": stack.settings["backup"], "name": "dev"})
    set_token(other)
    # As a new stack is in Pulumi Cloud: its state names no secrets provider.
    other.run("pulumi", "stack", "import", stdin='{"version": 3, "deployment": {}}')
    other.run("keelyard", "recover", env=without_token)
    other.run("pulumi", "refresh", "--yes", "--skip-preview", "--target", "**:Server::*", env=without_token)
    other.up()
    assert (other.outputs()["kubeconfig"], other.at_hetzner()) == (kubeconfig, made)
    other.assert_settled()
    assert "Downgrade" in other.refuses({"kubernetes.version": "1.33.4"}).title()
    other.edit({"maintenance.rebuild": {"dev-general-1": "1"}})
    assert "replaced dev-general-1" in other.up().changes
    other.destroy()
    assert other.at_hetzner() == []


@pytest.mark.long
def test_recover_refuses_what_it_cannot_do_and_changes_nothing(with_bucket):
    stack = with_bucket(SMALL)
    stack.configure()
    assert "has no copy of the state of a cluster named dev" in refusal(stack)
    stack.up()
    (old,) = stack.copies()
    assert "recover overwrites nothing" in refusal(stack)
    stack.destroy()
    assert re.search(f"earlier dev: {old}.*keelyard recover", stack.preview().text)
    stack.up()
    (new,), kubeconfig = stack.copies().keys() - {old}, stack.outputs()["kubeconfig"]

    stack.lose_state()
    assert re.search(f"--copy:\n  {old}, saved .*\n  {new}, saved", refusal(stack))
    stack.edit({"backup.password": "not the password that it had"}).configure()
    assert f"backup.password does not open {new}" in refusal(stack, "--copy", new)
    stack.edit({"backup": GONE}).configure()
    assert "Set backup.s3 and backup.password" in refusal(stack)
    stack.edit({"backup": WITH_COPY}).configure()
    stack.run("pulumi", "config", "set", "--path", "backup.s3.secretKey", "wrong", "--secret")
    assert "Check backup.s3" in refusal(stack, "--copy", new)
    assert stack.resources() == []

    stack.configure()
    stack.run("keelyard", "recover", "--copy", new)
    assert stack.run("keelyard", "kubeconfig").stdout == kubeconfig
    daemons.stop(stack.home, "s3")
    assert "The copy of the state was not saved. This computer could not use" in stack.up(succeeds=False).text


@pytest.mark.long
def test_the_advice_of_recover_brings_back_the_servers_that_are_gone_and_only_those(with_bucket):
    gone = {"dev-control-2", "dev-general-1"}
    stack = with_bucket(edited(SMALL, {"pools.control.count": 3}))
    stack.up()
    before = {server["name"]: server["id"] for server in stack.at_hetzner("Server")}
    for name in gone:
        actions.delete_at_hetzner(stack.home, "Server", {"name": name})
        machines.delete(stack.home, name)
    stack.lose_state()
    advice = re.search("If some are gone.*`pulumi up(.*?)`", stack.run("keelyard", "recover").stdout)
    stack.up(*advice[1].split())
    after = {server["name"]: server["id"] for server in stack.at_hetzner("Server")}
    assert {name for name in before if after[name] != before[name]} == gone
    assert (len(stack.model().members), stack.model().down) == (3, [])
    stack.assert_settled()


@pytest.mark.long
def test_vms_that_are_gone_are_made_anew_and_no_empty_cluster_is_founded(with_bucket):
    stack = with_bucket(edited(AT_HOME, {"pools.shelf": GONE}))
    stack.up()
    kubeconfig = stack.outputs()["kubeconfig"]
    stack.destroy()
    with stack.home.edit("recorded") as record:
        record.clear()
    stack.lose_state()
    stack.run("keelyard", "recover", "--machines-gone")
    assert "never starts an empty cluster" in stack.up(succeeds=False).text
    stack.edit({"restore.snapshot": "dev-control-1-20270131-060000"}).up()
    assert stack.outputs()["kubeconfig"] == kubeconfig


@pytest.mark.long
def test_a_latest_that_was_left_in_the_file_means_the_newest_again_and_is_restored_once(with_bucket):
    def list_only(snapshot):
        with stack.home.edit("recorded") as record:
            record.clear()
            record["machines"] = {"dev-control-1": {"snapshots": [snapshot]}}

    old, new = "dev-control-1-20270101-000000", "dev-control-1-20270601-000000"
    stack = with_bucket(edited(AT_HOME, {"pools.shelf": GONE}))
    stack.up()
    tell(stack, "dev-control-1", snapshots=[old])
    stack.edit({"restore.snapshot": "latest"}).up()
    stack.destroy()
    list_only(new)
    stack.lose_state()
    stack.run("keelyard", "recover", "--machines-gone")
    said = stack.up().text
    assert "Restore: the cluster goes back to the newest" in said
    assert (new in said, old in said) == (True, False)
    stack.assert_settled()
    assert f"may have been {new}" in stack.refuses({"restore.snapshot": new})


@pytest.mark.long
def test_after_new_ssh_keys_the_copy_has_the_stacks_own_and_none_of_the_hosts(with_bucket):
    stack = with_bucket(AT_HOME)
    stack.up()
    old, new = (hosts.key(stack.home, name).read_text() for name in ("login", "new"))
    hosts.give_key(stack.home, "new")
    stack.up()
    copy, own = opened(stack), stack.outputs()["sshPrivateKey"]
    assert [text for key in (old, new) for text in (key, compact(key)) if json.dumps(text)[40:-30] in copy] == []
    assert json.dumps(own) in copy

    stack.lose_state()
    stack.run("keelyard", "recover")
    stack.up()
    assert stack.outputs()["sshPrivateKey"] == own
    assert done(stack, "-ssh-drop") == set()
    stack.assert_settled()
