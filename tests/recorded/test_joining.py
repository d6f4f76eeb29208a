"""What a stack needs in order to join another's cluster."""

import pytest

from tests.support.stack import edited
from tests.support.stacks import PROXMOX, SMALL

SPARE = {
    "kubernetes": {"version": "1.34.3"},
    "join": {"stack": "acme/keelyard/dev"},
    "pools": {"extra": {"hosts": {"a": {"address": "192.168.1.60"}}}},
}


def test_the_parent_must_opt_in_and_the_two_must_fit(recorded):
    parent, spare = (
        recorded(edited(PROXMOX, {"pools.control.count": 1, "pools.general.count": 0})),
        recorded(SPARE, "spare"),
    )
    parent.up()
    assert "Set `keelyard:allowJoin: true` in it" in spare.refuses({})

    parent.edit({"allowJoin": True}).up()
    far = {"role": "control-plane", "hosts": {"a": {"address": "192.168.9.60"}, "b": {"address": "192.168.1.11"}}}
    said = spare.refuses({"kubernetes.version": "1.35.0", "pools.extra": far})
    for words in ("is newer than the 1.34.3", "Both stacks must share a network", "192.168.1.11 is in use"):
        assert words in said

    spare.up()
    sent = "".join(
        step["inputs"]["stdin"]
        for step in spare.steps
        if step["name"].startswith("spare-extra") and step["type"] == "ssh" and "inputs" in step
    )
    assert "kubeadm join" in sent
    assert parent.outputs()["join"]["identity"]["ca"]["key"].splitlines()[1] not in sent
    spare.destroy()
    names = [step["name"] for step in spare.steps]
    assert names.index("spare-leave") < names.index("spare-extra-a-release")

    two = {"role": "control-plane", "hosts": {"a": {"address": "192.168.1.61"}, "b": {"address": "192.168.1.62"}}}
    spare.edit({"pools.extra": two}).up()
    (second,) = (r for r in spare.resources() if r["urn"].endswith("::spare-extra-b-join"))
    assert spare.urn("Command", "spare-extra-a-join") in second["dependencies"]


@pytest.mark.long
def test_a_host_outside_hetzners_network_cannot_join(recorded):
    recorded({**SMALL, "allowJoin": True}).up()
    assert "192.168.1.60 is outside 10.0.0.0/16" in recorded(SPARE, "spare").refuses({})
