"""When halt.sh stops a control plane for a restore, and what it keeps."""

import pytest

from tests.support.stub_node import StubNode

FILES = ["kubeadm/scripts/lib/node.sh", "features/restore/scripts/halt.sh"]
ACTS = ("systemctl stop kubelet", "crictl stop", "kubeadm reset")


@pytest.fixture
def node(tmp_path):
    node = StubNode(tmp_path)
    node.stub("crictl", '[ "$1" != ps ] || echo container')
    node.remembers(tried="ours", member="ours", restores="0")
    node.write("var/lib/etcd/member/db", "data")
    return node


def set_aside(node):
    return [file.read_text() for file in node.state.glob("etcd-before-restore-1-*/member/db")]


def test_it_stops_the_control_plane_and_sets_its_data_aside_before_the_wipe(node):
    assert (node.run(FILES, RESTORES=1).status, node.calls(*ACTS)) == (0, list(ACTS))
    assert set_aside(node) == ["data"]
    assert not (node.state / "member").exists() and not (node.root / "var/lib/etcd/member").exists()


def test_a_second_try_keeps_what_the_first_set_aside(node):
    node.run(FILES, RESTORES=1)
    node.write("var/lib/etcd/member/db", "half restored")
    assert node.run(FILES, RESTORES=1).status == 0
    assert sorted(set_aside(node)) == ["data", "half restored"]


def test_a_node_that_this_restore_has_brought_back_is_left_alone(node):
    assert (node.run(FILES, RESTORES=0).status, node.calls()) == (0, [])
    assert (node.state / "member").exists() and (node.root / "var/lib/etcd/member/db").exists()


def test_a_machine_that_was_never_set_up_is_left_alone(node):
    (node.state / "tried").unlink()
    assert (node.run(FILES, RESTORES=1).status, node.calls()) == (0, [])


def test_etcds_data_stays_in_place_if_etcd_does_not_stop(node):
    node.stub("crictl", '[ "$1" = ps ] && echo container')
    assert "failed while stopping the control plane" in node.run(FILES, RESTORES=1).stderr
    assert (node.root / "var/lib/etcd/member/db").exists() and not node.calls("kubeadm reset")
