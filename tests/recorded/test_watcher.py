"""What a run stores for a watcher is all that its `status` asks, and holds no secret."""

import json
import re
import time

import pytest

from components.cli import execute
from components.failure import Failure
from components.features.watcher import credential
from components.ssh import client
from tests.support import objects
from tests.support.autoscaled import AUTOSCALED
from tests.support.model import done, plant
from tests.support.scripts import lacks
from tests.support.stack import GONE, Stack, edited
from tools.sandbox import commands
from tools.sandbox.api.hetzner import SECOND_TOKEN, TOKEN
from tools.sandbox.recorder.machines import data_of

TWO_GATEWAYS = {"hetzner.gateways": 2, "hetzner.failoverToken": SECOND_TOKEN}
WATCHED = edited(
    AUTOSCALED, {**TWO_GATEWAYS, "watcher.rotation": 1, "addons.csi": True, "kubernetes.networkPolicy": False}
)
MACHINES = {"dev-control-1", "dev-general-1", "dev-gateway", "dev-gateway-2"}


def stored(stack, step):
    data = data_of(stack.sent(step))
    return dict(zip(data["QUESTIONS"], data["SCRIPTS"], strict=True))


@pytest.fixture(scope="module")
def first(warm_python):
    """The tests share this stack, and run in the order that they are written."""
    with commands.without_nodes() as workspace:
        stack = Stack(workspace, WATCHED)
        stack.up()
        stack.questions = stored(stack, "dev-control-1-watcher-questions")
        stack.scripts = {name: stored(stack, f"{name}-watcher") for name in MACHINES}
        stack.file = stack.home.path / "watcher.json"
        stack.file.write_text(stack.run("keelyard", "watcher").stdout)
        yield stack


def watch(stack, monkeypatch, capsys):
    """Runs `status --watcher` here. The model answers each question that is stored."""

    async def answer(host, command, stdin, say, *, shared):
        question = stdin.strip()
        data = data_of({**stack.questions, **stack.scripts[host.alias]}[question])
        if "WORDS" in data:
            status, stdout, stderr = stack.model().kubectl(data["WORDS"], data["INPUT"])
            return f"{stdout}\n{status} {int(time.time())} {stderr}"
        return data.get("EXPECTED", "has\tmember\n" if question == "look" and "gateway" not in host.alias else "")

    capsys.readouterr()
    monkeypatch.setattr(client, "run_as_root", answer)
    assert execute(["status", "--json", "--watcher", str(stack.file)]) in (0, 1)
    return json.loads(capsys.readouterr().out)


def test_a_watcher_finds_what_the_admin_does_but_for_secrets(first, monkeypatch, capsys):
    policy = {"metadata": {"namespace": "shop", "name": "only-friends"}}
    plant(first, networkpolicies=[policy], persistentvolumes=[objects.volume("pvc-1")])
    own = json.loads(first.run("keelyard", "status", "--json", succeeds=None).stdout)
    watched = watch(first, monkeypatch, capsys)
    found = {one["key"] for one in watched["findings"]}
    assert {one["key"] for one in own["findings"]} ^ found == {"add-ons: The Secret kube-system/hcloud is missing."}
    assert any("Nothing enforces shop/only-friends" in key for key in found)
    assert (watched["machines"], watched["etcd"]) == (own["machines"], own["etcd"])


def test_no_secret_is_stored_or_printed_and_no_script_lacks_a_variable(first):
    scripts = [text for some in (first.questions, *first.scripts.values()) for text in some.values()]
    printed = json.loads(first.file.read_text())
    everything = "".join(scripts) + json.dumps(printed["cluster"])
    assert re.findall(rf"{TOKEN}|{SECOND_TOKEN}|PRIVATE KEY|\bSecret\"|client-key-data\"", everything) == []
    assert printed["key"] not in first.outputs()["sshPrivateKey"]
    code = (text for text in scripts if text != first.questions["expected"])  # which quotes the add-ons' own
    assert set().union(*map(lacks, code)) == set()
    assert {*first.scripts["dev-gateway-2"]} == {"look", "relay-to-dev-control-1", "relay-to-dev-general-1"}
    assert {*first.scripts["dev-general-1"]} == {"look"}


def test_a_description_can_put_no_command_into_sshs_settings(first, tmp_path):
    changed = edited(json.loads(first.file.read_text()), {"cluster.logins.dev-control-1.address": "a\n ProxyCommand b"})
    (tmp_path / "file").write_text(json.dumps(changed))
    with pytest.raises(Failure, match="is no watcher's credential"):
        credential.read(tmp_path / "file")


@pytest.mark.parametrize(
    ("reason", "subject"), [(client.REFUSED, "watcher"), ("No route to host", "dev-general-1")], ids=["revoked", "down"]
)
def test_a_watcher_that_gets_no_login_says_why(first, monkeypatch, capsys, reason, subject):
    async def answer(*_, shared):
        return client.NoSession(reason, was_cut=False, is_refused=False)

    monkeypatch.setattr(client, "run_as_root", answer)
    assert execute(["status", "--json", "--watcher", str(first.file)]) == 1
    found = json.loads(capsys.readouterr().out)["findings"]
    assert [reason in one["quoted"] for one in found if one["subject"] == subject] == [True]


def test_an_old_file_follows_a_new_node(first, monkeypatch, capsys):
    first.assert_settled()
    first.edit({"pools.general.count": 2}).up()
    first.questions = stored(first, "dev-control-1-watcher-questions")
    first.scripts["dev-general-2"] = stored(first, "dev-general-2-watcher")
    assert "relay-to-dev-general-2" in stored(first, "dev-gateway-watcher")
    states = {one["name"]: one["state"] for one in watch(first, monkeypatch, capsys)["machines"]}
    assert states["dev-general-2"] == "Ready"


def test_no_number_revives_a_key_and_removing_the_block_takes_it_off_every_machine(first):
    first.edit({"watcher": GONE}).up()
    assert done(first, "-watcher") == {*MACHINES, "dev-general-2"}
    assert data_of(first.sent("dev-gateway-watcher"))["WATCHER_KEY"] == ""
    assert stored(first, "dev-control-1-watcher-questions") == {}
    assert "watcher.rotation 1" in first.run("keelyard", "watcher", succeeds=False).stderr
    first.edit({"watcher.rotation": 1}).up()
    assert json.loads(first.run("keelyard", "watcher").stdout)["key"] != json.loads(first.file.read_text())["key"]
