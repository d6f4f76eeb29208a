"""When hosts with public addresses admit and drop their peers, with the steps only recorded."""

import base64
from unittest.mock import ANY

from tests.support.scripts import lacks
from tests.support.stack import GONE, edited
from tools.sandbox.recorder import machines

A, B, C, D = (f"198.18.0.{number}" for number in range(10, 14))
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
        cluster["nodes"][node]["metadata"]["labels"]["keelyard/reads-peers"] = "true"


def noted(parent, node, stack):
    """Returns what the stack last told that node: `add` or `only`, and each peer's file."""
    _, verb, *files = parent.model().nodes[node]["metadata"]["annotations"][f"keelyard/peers-{stack}"].split()
    return verb, {address: base64.b64decode(text).decode() for address, text in (one.split(":") for one in files)}


def test_hosts_on_a_private_network_get_no_peers_and_close_any_second_address_before_they_join(recorded):
    private = {"pools.control.hosts.a.address": "192.168.1.50", "pools.general.hosts.b.address": "100.64.0.9"}
    stack = recorded(edited(PUBLIC, private))
    said = stack.up().text
    assert "peers" not in said
    assert "tunnels" not in said
    assert ends_before(stack, f"{WORKER}-filter", f"{WORKER}-join")
    assert "10250" in data(stack, f"{WORKER}-filter")["CLOSED_TCP"]
    assert lacks(stack.sent(f"{WORKER}-filter")) == set()


def test_a_node_is_a_peer_from_before_it_joins_until_it_is_drained_and_a_dead_one_blocks_nothing(recorded):
    stack = recorded(PUBLIC)
    assert "needs UDP port 51825 open" in stack.up().text
    for step in ("admit-peers", "tunnels", "drop-peers"):
        assert lacks(stack.sent(f"{CONTROL}-{step}")) == set()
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


def test_each_stack_tells_the_public_hosts_of_the_others_before_a_node_joins(recorded):
    parent, spare = recorded({**PUBLIC, "allowJoin": True}), recorded(joined(C), "spare")
    parent.up()
    assert "PRIVATE KEY" not in str(parent.outputs()["join"]["peers"])
    key_of_worker = peers(parent, f"{CONTROL}-admit-peers")[B]
    report_address(parent, CONTROL, A)
    report_address(parent, WORKER, B)

    spare.up()
    assert peers(spare, "spare-extra-a-admit-peers")[B] == key_of_worker
    waits = [step for step in spare.steps if step["name"] == "spare-extra-a-tunnels" and "inputs" in step]
    assert sorted(machines.data_of(waits[-1]["inputs"]["stdin"])["AWAITED"]) == [A, B]
    key_of_spare = noted(parent, WORKER, "spare")[1][C]
    report_address(spare, "spare-extra-a", C)

    parent.edit({"pools.general.hosts.d": {"address": D}, "pools.general.hosts.b": GONE})
    parent.set_faults(steps={"create dev-general-d-join": "before"})
    parent.up(succeeds=False)
    assert peers(parent, "dev-general-d-admit-peers")[C] == key_of_spare
    assert noted(parent, "spare-extra-a", "dev") == ("add", {A: ANY, D: peers(parent, f"{CONTROL}-admit-peers")[D]})
    parent.up()
    assert noted(parent, "spare-extra-a", "dev") == ("only", {A: ANY, D: ANY})
    parent.assert_settled()


def test_a_named_host_that_fails_its_checks_stops_the_run_with_that_error(recorded):
    stack = recorded(edited(PUBLIC, {"pools.general.hosts.b.address": "b.example.net"}))
    assert "pools.general.hosts.b is given by name" in stack.preview().text
    stack.set_faults(steps={f"create {WORKER}-pin-host-key": "before"})
    said = stack.up(succeeds=False).text
    assert "injected failure" in said
    assert "Traceback" not in said
