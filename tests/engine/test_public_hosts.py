"""When hosts with public addresses admit and drop their peers, with the steps only recorded."""

from sandbox.recorder import machines

from ..support.stack import GONE, edited
from .test_scripts import lacks

A, B, C = "198.18.0.10", "198.18.0.11", "198.18.0.12"
CONTROL, WORKER = "dev-control-a", "dev-general-b"
PUBLIC = {
    "kubernetes": {"version": "1.34.3"},
    "apiEndpoint": {"host": "k8s.example.com"},
    "pools": {
        "control": {"role": "control-plane", "hosts": {"a": {"address": A}}},
        "general": {"hosts": {"b": {"address": B}}},
    },
}


def joined(address):
    return {
        "kubernetes": {"version": "1.34.3"},
        "join": {"stack": "acme/keelyard/dev"},
        "pools": {"extra": {"hosts": {"a": {"address": address}}}},
    }


def data(stack, step):
    return machines.data_of(stack.sent(step))


def peers(stack, step):
    listed = data(stack, step)["ENTRIES"]
    return dict(zip(listed[::2], listed[1::2], strict=True))


def ends_before(stack, first, then):
    events = [(step["event"], step["name"]) for step in stack.steps]
    return events.index(("done", first)) < events.index(("start", then))


def report_address(stack, node, address):
    """As its kubelet would."""
    with stack.home.edit("recorded") as world:
        (cluster,) = world["clusters"].values()
        cluster["nodes"][node]["status"]["addresses"] = [{"type": "InternalIP", "address": address}]


def test_hosts_on_a_private_network_get_no_step(recorded):
    private = {"pools.control.hosts.a.address": "192.168.1.50", "pools.general.hosts.b.address": "100.64.0.9"}
    said = recorded(edited(PUBLIC, private)).preview().text
    assert "dev-general-b-join" in said
    assert "peers" not in said
    assert "tunnels" not in said


def test_a_node_is_a_peer_from_before_it_joins_until_it_is_drained_and_a_dead_one_blocks_nothing(recorded):
    stack = recorded(PUBLIC)
    assert "needs UDP port 51825 open" in stack.up().text
    for step in ("admit-peers", "tunnels", "drop-peers"):
        assert lacks(stack.sent(f"{CONTROL}-{step}")) <= {"EPOCHSECONDS"}
    assert ends_before(stack, f"{CONTROL}-admit-peers", f"{WORKER}-tunnels")
    assert ends_before(stack, f"{WORKER}-tunnels", f"{WORKER}-join")
    key = data(stack, f"{WORKER}-admit-peers")["PRIVATE_KEY"]
    assert key not in stack.workspace.state_file("dev").read_text() + stack.sent(f"{CONTROL}-admit-peers")

    machines.switch(stack.home, WORKER, off=True)
    stack.edit({"pools.general.hosts.c": {"address": C}}).up()
    assert ends_before(stack, f"{CONTROL}-admit-peers", "dev-general-c-join")
    assert peers(stack, "dev-general-c-admit-peers").keys() == {A, B}
    assert data(stack, "dev-general-c-tunnels")["AWAITED"] == [A]

    machines.switch(stack.home, WORKER, off=False)
    stack.up()
    assert peers(stack, f"{WORKER}-admit-peers").keys() == {A, C}

    report_address(stack, WORKER, B)
    stack.edit({"pools.general.hosts.b": GONE}).up()
    assert peers(stack, f"{CONTROL}-admit-peers").keys() == {B, C}
    assert peers(stack, f"{CONTROL}-drop-peers").keys() == {C}
    names = [step["name"] for step in stack.steps]
    drained = max(index for index, name in enumerate(names) if name == "remove-nodes")
    assert drained < names.index(f"{CONTROL}-drop-peers")
    stack.assert_settled()


def test_joined_stacks_and_their_parent_admit_each_other(recorded):
    parent = recorded({**PUBLIC, "allowJoin": True})
    spare, other = recorded(joined(C), "spare"), recorded(joined("192.168.1.60"), "other")
    parent.up()
    key_of_worker = peers(parent, f"{CONTROL}-admit-peers")[B]

    spare.up()
    assert peers(spare, "spare-extra-a-admit-peers")[B] == key_of_worker
    assert ends_before(spare, f"{WORKER}-admit-peers", "spare-extra-a-join")
    assert sorted(data(spare, "spare-extra-a-tunnels")["AWAITED"]) == [A, B]
    key_of_spare = peers(spare, f"{WORKER}-admit-peers")[C]
    report_address(spare, "spare-extra-a", C)

    parent.edit({"pools.general.hosts.d": {"address": "198.18.0.13"}}).up()
    assert peers(parent, "dev-general-d-admit-peers")[C] == key_of_spare

    machines.switch(parent.home, WORKER, off=True)
    assert f"{WORKER} doesn't answer SSH" in other.up().text
    assert ends_before(other, f"{CONTROL}-admit-peers", "other-extra-a-join")
    machines.switch(parent.home, WORKER, off=False)
    report_address(other, "other-extra-a", "192.168.1.60")
    spare.up()
    assert peers(spare, "spare-extra-a-admit-peers").keys() == {A, B, "198.18.0.13", "192.168.1.60"}

    spare.destroy()
    assert ends_before(spare, "spare-leave", f"{CONTROL}-leave-peers")


def test_a_named_host_that_fails_its_checks_stops_the_run_with_that_error(recorded):
    stack = recorded(edited(PUBLIC, {"pools.general.hosts.b.address": "b.example.net"}))
    assert "pools.general.hosts.b is given by name" in stack.preview().text
    stack.set_faults(steps={f"create {WORKER}-pin-host-key": "before"})
    said = stack.up(succeeds=False).text
    assert "injected failure" in said
    assert "Traceback" not in said
