"""Two stacks of public hosts. Neither can log in to the other's, and each admits them without a run of its own."""

import pytest

from tests.support.cluster import Cluster
from tests.support.sites import assert_all_pass, capture, serve_on
from tests.support.stack import eventually

pytestmark = [pytest.mark.cluster, pytest.mark.long]
CONTROL, WORKER, SPARE = "dev-control-a", "dev-general-b", "spare-extra-c"
PARENT = {
    "kubernetes": {"version": "1.34.3"},
    "ingress": {"controller": "none"},
    "maintenance": {"securityUpdates": False},
    "apiEndpoint": {"host": "k8s.lan"},
    "allowJoin": True,
    "pools": {"control": {"role": "control-plane", "hosts": {"a": {"address": "198.18.0.10"}}}},
}
JOINED = {
    "kubernetes": {"version": "1.34.3"},
    "maintenance": {"securityUpdates": False},
    "join": {"stack": "acme/keelyard/dev"},
    "pools": {"extra": {"hosts": {"c": {"address": "198.18.1.10"}}}},
}


def test_a_parents_new_host_has_a_tunnel_to_a_joined_one_and_shuts_it_out_once_it_is_destroyed(workspace):
    parent = Cluster(workspace, PARENT)
    parent.up()
    spare = Cluster(workspace, JOINED, "spare")
    spare.up()
    parent.edit({"pools.general": {"hosts": {"b": {"address": "198.18.2.10"}}}}).up()
    serve_on(parent, WORKER, SPARE)
    with capture(parent) as seen:
        assert_all_pass(parent, WORKER, SPARE)
    assert seen.keys() == {"udp 51825"}

    spare.destroy()
    for node in (CONTROL, WORKER):
        eventually(lambda node=node: "198.18.1.10" not in parent.ssh(node, "nft list table inet keelyard; wg"), 40)
