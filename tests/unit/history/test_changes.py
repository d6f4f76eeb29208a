"""What the preview says of changed settings."""

import pytest

from components.config import parse
from components.features.reboots.plan import warnings
from components.history.edit import Edit
from components.history.settings import changes, digests
from tests.support.stack import GONE, edited
from tests.support.stacks import SMALL, WITH_COPY

BEFORE = edited(SMALL, {"backup": WITH_COPY, "protect": True})


def said(edit, before=BEFORE):
    old, new = (parse(settings, default_name="dev") for settings in (before, edited(before, edit)))
    return [*changes(new, digests(old)), *warnings(Edit(new))]


def test_another_spelling_or_a_default_written_out_is_no_change():
    assert said({"hetzner.location": "FSN1", "ingress.controller": "traefik", "protect": "yes"}) == []


def test_a_secret_is_named_and_not_shown():
    assert said({"backup.s3.secretKey": "hunter2"}) == ["Change: backup.s3.secretKey."]


@pytest.mark.parametrize(
    ("path", "value", "risk"),
    [
        ("hetzner.adminCidrs", ["192.0.2.0/24"], "Check that this computer is in one"),
        ("hetzner.domain", "example.org", "records and certificate"),
        ("hetzner.domain", GONE, "records and certificate"),
        ("hetzner.dnsRecords", False, "forgets the A records"),
        ("backup.enabled", False, "No more snapshots"),
        ("backup.keep", 2, "keeps its newest 2"),
        ("protect", GONE, "deletes the cluster"),
        ("pools.general.taints", "a:NoExecute", "are evicted"),
    ],
)
def test_a_risky_edit_gets_a_sentence(path, value, risk):
    named, sentence = said({path: value})
    assert named == f"Change: {path}."
    assert sentence.startswith("Beware: ")
    assert risk in sentence


def test_only_a_domain_that_leaves_is_a_risk():
    both = {"hetzner.domain": ["example.org", "example.com"]}
    assert said(both) == ["Change: hetzner.domain."]
    assert said({"hetzner.domain": ["example.com", "example.org"]}, edited(BEFORE, both)) == []
    assert "is no longer served" in said({"hetzner.domain": "example.org"}, edited(BEFORE, both))[1]


def test_records_that_were_never_made_are_no_risk():
    without = edited(BEFORE, {"hetzner.dnsRecords": False})
    assert said({"hetzner.dnsRecords": True}, without) == ["Change: hetzner.dnsRecords."]
    first = {"hetzner.domain": "example.com", "hetzner.dnsRecords": False}
    assert "A records" not in str(said(first, edited(BEFORE, {"hetzner.domain": GONE})))


def test_a_port_is_named_when_it_opens_or_closes():
    before = edited(BEFORE, {"hetzner.ports": {25: 30025, 5432: 30432}})
    named, closes, opens = said({"hetzner.ports": {25: 30025, 6379: 30379}}, before)
    assert named == "Change: hetzner.ports.5432, hetzner.ports.6379."
    assert closes.startswith("Beware: Port 5432 of the ingress balancer closes")
    assert opens.startswith("Beware: Port 6379 of the ingress balancer opens to the internet")


@pytest.mark.parametrize("token", ["weekly", True, "sunday 3am", "03:00", "0 3 * * 0", "7d", "if-needed"])
def test_a_reboot_is_not_a_schedule(token):
    assert "is not a schedule" in said({"maintenance.reboot": token})[-1]


def test_a_date_needs_no_such_warning():
    assert said({"maintenance.reboot": "2027-01-31"}) == ["Change: maintenance.reboot."]


def test_edit_in_every_namespace_is_named_for_what_it_allows():
    assert "enough to take over the cluster" in said({"users.ann": {"role": "edit"}})[-1]
    limited = {"users.ann": {"role": "edit", "namespaces": "shop"}}
    assert "take over" not in str(said(limited))
    assert "take over" in said({"users.ann.namespaces": GONE}, edited(BEFORE, limited))[-1]


def test_leaving_the_bucket_gets_a_sentence():
    assert "no longer kept up to date" in str(said({"backup": GONE}))
