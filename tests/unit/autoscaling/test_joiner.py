"""The joiner's decisions, its credentials and its Lease."""

import base64
import datetime as dt
import json
import subprocess

import pytest
from cryptography import x509

from components.features.autoscaling.joiner import decisions, joining, lease, marks
from components.features.autoscaling.joiner.authority import Authority
from components.features.autoscaling.joiner.https import NotFound, Problem
from components.kubeadm import certificates
from components.ssh import script

GROUP, NETWORK = "dev-burst-fsn1-abcdef", 7
OWN = {
    "max": 2,
    "settings": "new",
    "serverLabels": {"keelyard/ingress": "true"},
    "nodeLabels": {"keelyard/pool": "burst"},
}
SETTINGS = {"network": NETWORK, "groups": {GROUP: OWN}}


def server(number, name=None, group=GROUP, network=NETWORK, **labels):
    cards = [{"network": network, "ip": f"10.0.128.{number}"}] if network else []
    labels |= {marks.GROUP: group} if group else {}
    return {"id": number, "name": name or f"{GROUP}-{number:x}", "labels": labels, "private_net": cards}


@pytest.mark.parametrize(
    "stranger",
    [
        server(1, group=None),
        server(1, group="prod-burst-fsn1-123456"),
        server(1, network=8),
        server(1, network=None),
        server(1, name="dev-control-1"),
        server(1, name=f"{GROUP}-1.example"),
    ],
    ids=["no group", "another cluster's", "another network", "no network", "another node's name", "a longer name"],
)
def test_only_a_server_that_hetzner_lists_in_the_group_and_the_network_may_join(stranger):
    assert list(decisions.admitted([stranger, server(2)], SETTINGS)) == [f"{GROUP}-2"]


def test_a_group_takes_its_max_and_one_more_from_the_oldest_on():
    admitted = decisions.admitted([server(number) for number in (5, 1, 4, 2, 3)], SETTINGS)
    assert [one.address for one in admitted.values()] == ["10.0.128.1", "10.0.128.2", "10.0.128.3"]


def test_a_server_that_joins_again_stays_outdated_but_has_the_new_authorities():
    (new,) = decisions.admitted([server(1)], SETTINGS).values()
    (old,) = decisions.admitted([server(1, **{marks.SETTINGS: "old", marks.AUTHORITIES: "old"})], SETTINGS).values()
    assert decisions.server_labels(new, "CA")[marks.SETTINGS] == "new"
    assert decisions.server_labels(old, "CA\n") == decisions.server_labels(new, "CA") | {marks.SETTINGS: "old"}


JOINED = {marks.AUTOSCALED: "true", "keelyard/pool": "burst"}
GOING = {"taints": [{"key": "ToBeDeletedByClusterAutoscaler"}]}


@pytest.mark.parametrize(
    ("labels", "spec", "missing"),
    [
        ({}, {}, {marks.LASTING: "true"}),
        ({marks.LASTING: "true", "keelyard/ingress": "paused"}, {}, {}),
        ({marks.AUTOSCALED: "true"}, {}, {"keelyard/pool": "burst"}),
        ({**JOINED, "keelyard/ingress": "true"}, {}, {}),
        ({**JOINED, "keelyard/ingress": "true"}, GOING, {"keelyard/ingress": "paused"}),
        ({**JOINED, "keelyard/ingress": "false"}, GOING, {}),
        ({**JOINED, "keelyard/ingress": "paused"}, {}, {"keelyard/ingress": "true"}),
        ({**JOINED, "keelyard/ingress": "paused"}, {"unschedulable": True}, {}),
    ],
)
def test_the_labels_that_a_node_lacks(labels, spec, missing):
    node = {"metadata": {"name": f"{GROUP}-1", "labels": labels}, "spec": spec}
    assert decisions.missing_labels(node, decisions.admitted([server(1)], SETTINGS)) == missing


def test_only_an_autoscaled_node_can_be_deleted_for_its_server():
    spec = {"providerID": "hcloud://12"}
    assert decisions.server_of({"metadata": {"labels": JOINED}, "spec": spec}) == 12
    assert decisions.server_of({"metadata": {"labels": {}}, "spec": spec}) is None


def test_a_blank_takes_several_lines_as_text():
    text = script.assignments({"KEY": [marks.blank(GROUP, "key")]}) + 'printf %s "${KEY[0]}"'
    value = '{"a": "$(false)"}\nsecond line'
    said = subprocess.run(
        ["bash", "-c", joining.filled_in(text, GROUP, {"key": value})], capture_output=True, text=True
    )
    assert said.stdout == value
    with pytest.raises(Problem):
        joining.filled_in(text, GROUP, {"key": "a'b"})


def test_a_server_that_another_joiner_has_joined_gets_no_further_script(tmp_path, monkeypatch):
    for name, text in zip(("ca.crt", "ca.key"), certificates.authority("kubernetes"), strict=True):
        (tmp_path / name).write_text(text)
    sent = []
    monkeypatch.setattr(joining, "_run", lambda *words: sent.append(words[-1]) or subprocess.CompletedProcess([], 0))
    scripts = [{"seconds": 1, "text": text} for text in ("prepare", "join")]
    one = decisions.Admitted(server(1), {"scripts": scripts}, "10.0.128.1")
    joining.join(one, "key", "10.0.0.3:6443", Authority(tmp_path), lambda: "prepare" not in sent)
    assert sent == ["", "prepare"]


def test_the_credential_is_short_lived_for_one_name_and_from_the_first_ca(tmp_path):
    signing, other = certificates.authority("kubernetes"), certificates.authority("kubernetes")
    (tmp_path / "ca.crt").write_text(signing.certificate + other.certificate)
    (tmp_path / "ca.key").write_text(signing.key)
    kubeconfig = json.loads(Authority(tmp_path).joining_kubeconfig("a-1", "10.0.0.3:6443"))
    issued = x509.load_pem_x509_certificate(base64.b64decode(kubeconfig["users"][0]["user"]["client-certificate-data"]))
    issued.verify_directly_issued_by(x509.load_pem_x509_certificate(signing.certificate.encode()))
    assert issued.subject.rfc4514_string() == "CN=system:node:a-1,O=system:nodes"
    assert issued.not_valid_after_utc <= dt.datetime.now(dt.UTC) + dt.timedelta(hours=1)
    trusted = base64.b64decode(kubeconfig["clusters"][0]["cluster"]["certificate-authority-data"]).decode()
    assert other.certificate in trusted


class Leases:
    stored = None

    def call(self, method, path, body=None):
        if method == "GET" and not self.stored:
            raise NotFound
        self.stored = body or self.stored
        return self.stored


def test_the_lease_goes_to_newer_settings_at_once_and_to_older_ones_only_when_it_has_run_out():
    api = Leases()
    assert lease.hold(api, "a", 10, {})
    assert not lease.hold(api, "b", 10, {})
    assert lease.hold(api, "c", 11, {})
    assert not lease.hold(api, "a", 10, {})
    assert lease.hold(api, "c", 11, {})
    api.stored["spec"]["renewTime"] = "2020-01-01T00:00:00.000000Z"
    assert lease.hold(api, "a", 10, {})
