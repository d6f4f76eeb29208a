"""Which edits start a rotation, and what holds one back."""

import json
from base64 import b64encode
from dataclasses import replace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from components.features.rotation import plan
from components.kubeadm.identity import Identity
from components.live.keys import Key
from components.live.membership.picture import LiveNode, Unknown
from tests.support.runs import Runs
from tests.support.stack import GONE, edited
from tests.support.stacks import SMALL

CA, BOTH = "kubernetes.caRotation", {"kubernetes.caRotation": 1, "kubernetes.encryptionRotation": 1, "ssh.rotation": 1}


def built(settings=SMALL):
    runs = Runs(settings)
    runs.up({})
    return runs


def generation(runs, changes):
    return runs.edit(changes).rotations[Key.CA].generation


def test_only_a_number_that_the_state_has_never_seen_starts_a_rotation():
    runs = built(edited(SMALL, {CA: 7}))
    assert [generation(runs, {CA: value}) for value in (7, GONE, 0, 1)] == [0, 0, 0, 1]
    runs.up({CA: 1})
    assert [generation(runs, {CA: value}) for value in (1, 7, GONE, 2)] == [1, 1, 1, 2]


def goals(runs, nodes):
    edit = runs.edit(BOTH)
    held = replace(edit, holds=plan.holds(edit, nodes if isinstance(nodes, Unknown) else {n.name: n for n in nodes}))
    return [int(held.rotations[key].goal) for key in (Key.SSH, Key.CA, Key.ENCRYPTION)]


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        (LiveNode("dev-general-1", "dev"), [3, 3, 3]),
        (LiveNode("dev-general-1", "dev", is_ready=False), [3, 0, 3]),
        (LiveNode("dev-control-1", "dev", is_ready=False, is_control_plane=True), [3, 0, 0]),
        (LiveNode("spare-a", "spare"), [1, 1, 3]),
        (LiveNode("spare-a", "spare", is_control_plane=True, keys="ca:1,ssh:2"), [3, 2, 1]),
        (LiveNode("spare-a", "spare", keys="ca:many,,:"), [1, 1, 3]),
        (LiveNode("by-hand"), [3, 1, 3]),
    ],
)
def test_a_key_gets_one_phase_further_than_the_last_node_that_it_concerns(node, expected):
    assert goals(built(), [node]) == expected


def test_a_cluster_that_does_not_answer_holds_the_ssh_keys_only_if_stacks_may_have_joined():
    assert goals(built(), Unknown("Off.")) == [3, 0, 0]
    assert goals(built({**SMALL, "allowJoin": True}), Unknown("Off.")) == [0, 0, 0]


@pytest.mark.parametrize(("path_length", "is_refused"), [(0, True), (1, False), (None, False)])
def test_a_ca_that_may_sign_no_other_is_refused(path_length, is_refused):
    runs, pair = built(), Identity.generate().pair("ca")
    key, own = (
        serialization.load_pem_private_key(pair.key.encode(), None),
        x509.load_pem_x509_certificate(pair.certificate.encode()),
    )
    builder = x509.CertificateBuilder(
        own.subject, own.subject, key.public_key(), 1, own.not_valid_before_utc, own.not_valid_after_utc
    )
    limited = builder.add_extension(x509.BasicConstraints(True, path_length), True).sign(key, hashes.SHA256())
    operator = json.loads(runs.last.access.operator)
    operator["clusters"][0]["cluster"]["certificate-authority-data"] = b64encode(
        limited.public_bytes(serialization.Encoding.PEM)
    ).decode()
    runs.last = replace(runs.last, access=replace(runs.last.access, operator=json.dumps(operator)))
    assert ["path length of 0" in str(problem) for problem in runs.preview({CA: 1}).refusals] == [True] * is_refused
