"""People's kubeconfigs through renewals, a new CA and a lost state. With recorded steps."""

import datetime as dt
import json
from base64 import b64decode

import pytest
from cryptography import x509

from components.features.state_copy.resources import keys_and_history
from tests.support.stack import edited
from tests.support.stacks import TINY

pytestmark = pytest.mark.long

ANN = "ann.o'lee+k8s@example.com"
USERS = {ANN: {"role": "view", "expires": dt.date(2099, 6, 30)}, "bob": {"role": "view"}}


@pytest.fixture
def stack(built):
    return built(edited(TINY, {"users": USERS}))


def certificate(kubeconfig):
    return x509.load_pem_x509_certificate(
        b64decode(json.loads(kubeconfig)["users"][0]["user"]["client-certificate-data"])
    )


def certificates(stack):
    outputs = stack.outputs()
    return {name: certificate(one) for name, one in {"admin": outputs["kubeconfig"], **outputs["kubeconfigs"]}.items()}


def user(certificate):
    return certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)[0].value


def test_a_certificate_lasts_a_year_or_through_its_day(stack):
    ends = {name: one.not_valid_after_utc for name, one in certificates(stack).items()}
    assert ends[ANN] == dt.datetime(2099, 6, 30, 23, 59, 59, tzinfo=dt.UTC)
    assert (ends["bob"] - dt.datetime.now(dt.UTC)).days == 364
    assert (ends["admin"] - dt.datetime.now(dt.UTC)).days > 19 * 365
    assert stack.run("keelyard", "kubeconfig", ANN.upper()).stdout == stack.outputs()["kubeconfigs"][ANN]
    assert "2020-01-01 is in the past" in stack.refuses({"users.bob.expires": dt.date(2020, 1, 1)})


def test_one_persons_rotation_moves_only_their_binding(stack):
    before = certificates(stack)
    stack.configure()
    stack.run("pulumi", "config", "set", "--path", f'users["{ANN}"].rotation', "1")
    said = stack.run("pulumi", "up", "--yes", "--skip-preview")
    assert f"Rotate: {ANN} gets a new kubeconfig until the end of 2099-06-30" in said.text
    after = certificates(stack)
    assert [name for name in after if after[name] != before[name]] == [ANN]
    sent = "".join(
        step["inputs"]["stdin"] for step in stack.steps if step["name"] == "grant-users" and "inputs" in step
    )
    assert user(after[ANN])[-9:] in sent.rpartition(user(before[ANN])[-9:])[2]
    stack.settings["users"][ANN]["rotation"] = 1
    stack.assert_settled()


def test_a_new_ca_gives_everyone_a_certificate_for_the_same_user(stack):
    before = certificates(stack)
    stack.edit({"kubernetes.caRotation": 1}).up()
    after = certificates(stack)
    for name, new in after.items():
        assert new.issuer != before[name].issuer
        assert user(new) == user(before[name])
        assert name == "admin" or new.not_valid_after_utc == before[name].not_valid_after_utc
    stack.assert_settled()
    kept = {one["urn"].rpartition("::")[2] for one in keys_and_history(stack.resources())}
    assert {"cluster-ca-1-admin-0", f"cluster-ca-1-user-{ANN}-1", f"cluster-user-{ANN}-1"} <= kept
