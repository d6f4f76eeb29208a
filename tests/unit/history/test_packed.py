"""Long secret records are saved compressed."""

import base64
import json
import zlib

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from components.engine.login import private_text
from components.features.state_copy.resources import to_copy
from components.history.packed import packed, unpacked
from components.history.saved import Saved
from components.live.applied import Applied

LONG = json.dumps({"logins": {f"dev-general-{number}": "root" for number in range(500)}})
STASH = "urn:pulumi:dev::keelyard::keelyard:kubeadm:Kubeadm$pulumi:index:Stash::cluster"


def test_a_long_record_shrinks_and_a_short_one_stays_readable():
    assert len(packed(LONG, None)) < len(LONG) / 4
    assert unpacked(packed(LONG, None)) == LONG
    assert packed("{}", packed(LONG, None)) == unpacked("{}") == "{}"


def test_what_another_zlib_or_an_earlier_release_saved_is_no_change():
    other = json.dumps({"zlib": base64.b64encode(zlib.compress(LONG.encode(), 1)).decode()})
    assert other != packed(LONG, None)
    assert packed(LONG, other) == other
    assert packed(LONG, LONG) == LONG


def test_the_state_is_read_through_it():
    nodes = [{"apiVersion": "v1", "kind": "Node", "metadata": {"name": f"n{number}"}} for number in range(200)]
    text = json.dumps({"objects": {"label-nodes": [Applied(node).written() for node in nodes]}})
    assert packed(text, None) != text
    saved = Saved({f"{STASH}-applied": {"input": packed(text, None)}})
    assert [one.manifest for one in saved.applied_by_steps("cluster")] == nodes


def test_it_carries_no_key_of_the_users_into_the_copy_of_the_state():
    own, users = (private_text(Ed25519PrivateKey.generate()) for _ in range(2))
    kept = {"input": packed(json.dumps({"keys": [own, users], **json.loads(LONG)}), None)}
    stash = {"urn": f"{STASH}-access", "type": "pulumi:index:Stash", "inputs": kept, "outputs": kept}
    (copied,) = to_copy([stash], [own])
    assert json.loads(unpacked(copied["outputs"]["input"]))["keys"] == [own, "<ssh.privateKey in JSON>"]
