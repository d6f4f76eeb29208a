"""Edits to existing hosts."""

import pytest

from tests.support.stacks import OWN_ENDPOINT

HOSTS = {
    "kubernetes": {"version": "1.34.3"},
    **OWN_ENDPOINT,
    "pools": {"control": {"role": "control-plane", "hosts": {"a": {"address": "192.168.1.50"}}}},
}


@pytest.mark.long
def test_the_advice_for_resetting_a_control_plane_can_be_followed(recorded):
    """It is to put another host in its place in one run, and the first back in the next."""
    stack = recorded(HOSTS)
    stack.up()
    stack.edit({"pools.control.hosts": {"b": {"address": "192.168.1.51"}}}).up()
    stack.edit({"pools.control.hosts": {"a": {"address": "192.168.1.52"}}}).up()
    assert stack.outputs()["nodes"]["dev-control-a"]["address"] == "192.168.1.52"
