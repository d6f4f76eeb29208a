"""What signs and what is trusted in each phase. OpenSSL judges the certificates."""

import json
import ssl
from contextlib import suppress
from itertools import pairwise

import pytest
import yaml

from components.features.rotation.keys import new_authorities, new_encryption_key
from components.features.rotation.nodes import new_files
from components.kubeadm import settings
from components.kubeadm.identity import Identity
from components.live.keys import Key

FIRST = Identity.generate()
_SECOND = new_authorities(FIRST.kept, 1)
NEW = {"ca": [_SECOND, new_authorities(_SECOND, 2)], "encryption": [new_encryption_key(1), new_encryption_key(2)]}
STAGES = [Identity(FIRST.kept | {"newKeys": NEW}).at({Key.CA: n, Key.ENCRYPTION: n}) for n in range(7)]


@pytest.fixture
def connects(tmp_path):
    """Tells whether a client with that credential and those CAs gets through to a kubelet of that stage."""

    def context(side, trusted, credential):
        made = ssl.SSLContext(side)
        made.verify_mode = ssl.CERT_REQUIRED
        made.load_verify_locations(cadata=trusted)
        (tmp_path / "pair").write_text(credential)
        made.load_cert_chain(tmp_path / "pair")
        return made

    def handshake(credential, trusted, server):
        serving = new_files(server, "node", ["10.0.0.1"], is_control_plane=False)["KUBELET_SERVER"]
        there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
        ends = [
            context(ssl.PROTOCOL_TLS_CLIENT, trusted, credential).wrap_bio(back, there, server_hostname="node"),
            context(ssl.PROTOCOL_TLS_SERVER, server.trusted("ca"), serving).wrap_bio(there, back, server_side=True),
        ]
        try:
            for end in ends * 3:
                with suppress(ssl.SSLWantReadError):
                    end.do_handshake()
        except ssl.SSLError:
            return False
        return all(end.getpeercert() for end in ends)

    return handshake


def kubelet_of(stage):
    return new_files(stage, "node", [], is_control_plane=False)["KUBELET_CLIENT"], stage.trusted("ca")


def test_machines_that_are_one_phase_apart_work_together(connects):
    for earlier, later in pairwise(STAGES):
        assert connects(*kubelet_of(earlier), later) and connects(*kubelet_of(later), earlier)


def test_an_old_kubeconfig_works_until_the_drop(connects):
    old = "".join(FIRST.client("ann")), FIRST.trusted("ca")
    assert [connects(*old, stage) for stage in STAGES] == [True] * 3 + [False] * 4
    assert not connects(old[0], STAGES[3].trusted("ca"), STAGES[3])


def test_a_new_credential_works_from_before_its_rotation_until_the_next_ones_drop(connects):
    new = "".join(STAGES[1].client("ann")), STAGES[1].trusted("ca")
    assert [connects(*new, stage) for stage in STAGES] == [True] * 6 + [False]


def test_the_cluster_keeps_its_identity_and_its_backups():
    assert {(stage.cluster_id, stage.secret("backups")) for stage in STAGES} == {
        (FIRST.cluster_id, FIRST.secret("backups"))
    }
    assert STAGES[0].control_plane_files() == FIRST.control_plane_files()


def test_after_the_drop_a_control_plane_has_nothing_of_the_old_keys():
    files = "".join(STAGES[3].control_plane_files().values())
    assert not [name for name, text in FIRST.control_plane_files().items() if text in files]
    for stage in STAGES[1:]:
        assert stage.control_plane_files()[f"/etc/kubernetes/pki/{settings.SIGNING_CERTIFICATE}"].count("BEGIN") == 1


def key_names(config):
    providers = yaml.safe_load(config)["resources"][0]["providers"]
    return [
        key["name"] for provider in providers for kind in provider.values() for key in kind.get("keys", [{"name": ""}])
    ]


def test_an_encryption_key_is_read_before_it_is_written_and_then_for_ever():
    names = [key_names(stage.encryption()) for stage in STAGES]
    second, third = (key["name"] for key in NEW["encryption"])
    assert [listed[0] for listed in names] == ["keelyard-1"] * 2 + [second] * 3 + [third] * 2
    for earlier, later in pairwise(names):
        assert later[0] in earlier and {*earlier} <= {*later}


@pytest.mark.parametrize(
    ("resources", "providers", "after"),
    [
        (["secrets"], [{"identity": {}}], ["new", ""]),
        (["*.*"], [{"aescbc": {"keys": [{"name": "theirs"}]}}], ["new", "theirs"]),
    ],
)
def test_an_adopted_clusters_own_providers_stay_behind_the_new_key(resources, providers, after):
    first = yaml.safe_dump({"resources": [{"resources": resources, "providers": providers}]})
    assert key_names(settings.with_later_keys(first, [{"name": "new"}], [])) == after


def test_an_adopted_cluster_that_encrypted_no_secrets_still_reads_them():
    first = json.dumps({"resources": [{"resources": ["configmaps"], "providers": []}]})
    _, added = json.loads(settings.with_later_keys(first, [{"name": "new"}], []))["resources"]
    assert added == {
        "resources": ["secrets"],
        "providers": [{"secretbox": {"keys": [{"name": "new"}]}}, {"identity": {}}],
    }
