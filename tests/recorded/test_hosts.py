"""Edits to existing hosts."""

HOSTS = {
    "kubernetes": {"version": "1.34.3"},
    "apiEndpoint": {"virtualIp": "192.168.1.10"},
    "pools": {"control": {"role": "control-plane", "hosts": {"a": {"address": "192.168.1.50"}}}},
}


def test_the_advice_for_resetting_a_control_plane_can_be_followed(recorded):
    stack = recorded(HOSTS)
    stack.up()
    moved = {"pools.control.hosts": {"a": {"address": "192.168.1.52"}}}
    for edit in (moved, {"maintenance.rebuild": {"dev-control-a": 1}}):
        assert "put another host in its place in one run" in stack.refuses(edit)
    stack.edit({"pools.control.hosts": {"b": {"address": "192.168.1.51"}}}).up()
    stack.edit(moved).up()
    assert stack.outputs()["nodes"]["dev-control-a"]["address"] == "192.168.1.52"
