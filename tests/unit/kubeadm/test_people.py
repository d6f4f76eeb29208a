"""People's certificates: their names, their ends, and what a new CA does to them."""

import datetime as dt
from dataclasses import replace

import pytest
from cryptography import x509

from components.features.rotation.keys import new_authorities
from components.features.users.plan import refusals
from components.kubeadm import certificates, people
from components.kubeadm.identity import Identity
from components.live.keys import Key, Phase, Progress
from tests.support.runs import Runs
from tests.support.stack import GONE, edited
from tests.support.stacks import SMALL

FIRST = Identity.generate()
SECOND = Identity(FIRST.kept | {"newKeys": {"ca": [new_authorities(FIRST.kept, 1)]}}).at(
    {Key.CA: Progress.at(1, Phase.TRUST)}
)
ANN = "ann.lee@example.com"


def read(credential):
    return x509.load_pem_x509_certificate(credential["certificate"].encode())


def test_a_long_address_fits_a_common_name_and_stays_unique():
    address = f"{'a' * 64}@example.com"
    one, other = (people.issue(FIRST, address, None) for _ in range(2))
    assert len(one["user"]) == 64
    assert one["user"] != other["user"]
    assert read(one).subject.rfc4514_string() == f"CN={one['user']}"


def test_a_new_ca_keeps_the_user_and_a_persons_end():
    first = people.issue(FIRST, ANN, people.end_for(dt.date(2099, 6, 30)))
    again = people.reissue(SECOND, first, keeps_end=True)
    assert (again["user"], read(again).subject) == (first["user"], read(first).subject)
    assert again["key"] != first["key"]
    assert read(again).not_valid_after_utc == dt.datetime(2099, 6, 30, 23, 59, 59, tzinfo=dt.UTC)
    read(again).verify_directly_issued_by(read(SECOND.generation(Key.CA, 1)["ca"]))


def test_a_new_ca_revives_no_expired_certificate():
    first = people.issue(FIRST, ANN, dt.datetime.now(dt.UTC) - dt.timedelta(minutes=1))
    assert people.reissue(SECOND, first, keeps_end=True) == first


def test_the_admins_lasts_as_long_as_the_new_ca():
    first = people.issue(FIRST, "admin", dt.datetime.now(dt.UTC) + dt.timedelta(days=1))  # as under an old CA
    end = certificates.end_of(people.reissue(SECOND, first, keeps_end=False)["certificate"])
    assert end == certificates.end_of(SECOND.generation(Key.CA, 1)["ca"]["certificate"])


@pytest.fixture
def runs():
    runs = Runs(edited(SMALL, {"users": {"ann": {"role": "view", "expires": "2099-06-30"}, "bob": {"role": "view"}}}))
    runs.up({})
    runs.last = replace(runs.last, resources=runs.last.resources | {"cluster-user-ann-1", "cluster-user-bob-2"})
    return runs


@pytest.mark.parametrize("edit", [{"rotation": 1}, {"expires": "2099-07-01"}, {"expires": GONE}])
def test_new_terms_replace_one_certificate_and_undoing_them_revives_none(runs, edit):
    before, changes = runs.settings, {f"users.ann.{key}": value for key, value in edit.items()}
    (said,) = (one for one in runs.up(changes, reaches="planned").sentences if one.startswith("Rotate"))
    assert said.startswith("Rotate: ann gets a new kubeconfig")
    assert runs.edit({}).planned.users == {"ann": 3, "bob": 2}
    runs.settings = before
    assert runs.edit({}).planned.users == {"ann": 4, "bob": 2}
    assert "Rotate: ann gets a new kubeconfig until the end of 2099-06-30" in str(runs.preview({}).sentences)


def test_a_past_date_is_refused_only_for_a_new_certificate(runs):
    def refused(changes, today="2099-07-01"):
        return [problem.path for problem in refusals(replace(runs.edit(changes), today=today))]

    assert refused({"users.ann.role": "edit", "users.bob.rotation": 1, "kubernetes.caRotation": 1}) == []
    assert refused({"users.ann.rotation": 1}, today="2099-06-30") == []
    assert refused({"users.ann.rotation": 1}) == ["users.ann.expires"]
    runs.up({"users.ann.rotation": 1}, reaches="planned")
    assert refused({}) == ["users.ann.expires"]


def test_removing_an_address_is_said():
    runs = Runs(edited(SMALL, {"users": {ANN: {"role": "view"}}}))
    runs.up({})
    assert f"Beware: The kubeconfig of {ANN} stops working for good." in runs.preview({"users": GONE}).sentences
