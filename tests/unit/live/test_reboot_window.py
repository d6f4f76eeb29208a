"""When the window is open, and whose turn it is."""

import datetime as dt
import json
import subprocess

import pytest

from components.config.operations import Window
from components.features.reboots.scripts.coordinate_reboots import GRANTED, ROLE, SKIPPED, Coordinator, choose, is_open

from .world import World

NOW = 1_000_000
THREE = {"a": True, "b": True, "c": True}


@pytest.mark.parametrize(
    ("window", "moment", "expected"),
    [
        ("Sun 03:00-05:00 UTC", "2027-01-03 03:00", True),
        ("Sun 03:00-05:00 UTC", "2027-01-03 02:59", False),
        ("Sun 03:00-05:00 UTC", "2027-01-03 05:00", False),
        ("Sun 03:00-05:00 UTC", "2027-01-04 04:00", False),
        ("Sun 23:00-01:00 UTC", "2027-01-04 00:30", True),
        ("Sun 23:00-01:00 UTC", "2027-01-03 00:30", False),
        ("Fri-Mon 00:00-24:00 UTC", "2027-01-04 23:59", True),
        ("Sun 03:00-04:00 Europe/Berlin", "2027-01-03 02:30", True),
        ("Sun 03:00-04:00 Europe/Berlin", "2027-07-04 02:30", False),
        ("Sun 03:00-04:00 Europe/Berlin", "2027-07-04 01:30", True),
    ],
)
def test_the_window(window, moment, expected):
    assert is_open(Window.parse(window)._asdict(), dt.datetime.fromisoformat(f"{moment}Z")) == expected


def node(name, *, asks=True, ready=True, control=False, cordoned=False, **notes):
    notes = {f"keelyard/{key.replace('_', '-')}": value for key, value in notes.items()}
    return {
        "metadata": {
            "name": name,
            "labels": {ROLE: ""} if control else {},
            "annotations": notes | ({"keelyard/reboot-wanted": "true"} if asks else {}),
        },
        "spec": {"unschedulable": cordoned},
        "status": {"conditions": [{"type": "Ready", "status": str(ready)}]},
    }


@pytest.mark.parametrize(
    ("nodes", "members", "expected"),
    [
        pytest.param([node("w", asks=False), node("x")], THREE, "x", id="only one that asks"),
        pytest.param([node("a", control=True), node("b", control=True)], THREE, "b", id="never the coordinator"),
        pytest.param([node("b", control=True), node("w")], {**THREE, "c": False}, "w", id="not beside a sick member"),
        pytest.param([node("b", control=True)], {"a": True, "b": True}, None, id="not one of two members"),
        pytest.param([node("b", control=True)], {}, None, id="not while etcd can't be asked"),
        pytest.param([node("w", ready=False), node("x")], THREE, "x", id="a dead worker blocks nobody"),
        pytest.param([node("w", cordoned=True)], THREE, None, id="not one that an admin has cordoned"),
        pytest.param(
            [node("w", reboot_skipped=f"{NOW - 60} why"), node("x")], THREE, "x", id="one that was skipped rests"
        ),
        pytest.param([node("w", reboot_skipped=f"{NOW - 3600} why")], THREE, "w", id="for an hour"),
    ],
)
def test_whose_turn_it_is(nodes, members, expected):
    assert choose(nodes, lambda: members, "a", NOW) == expected


@pytest.mark.parametrize("by", ["reboot", "true"])
def test_a_node_that_has_not_come_back_stops_the_others(by):
    away = node("w", ready=False, cordoned=True)
    away["metadata"]["annotations"]["keelyard/cordoned"] = by
    assert choose([away, node("x")], lambda: THREE, "a", NOW) is None


class OnModel(Coordinator):
    """Coordinates the model's cluster, and never waits."""

    def __init__(self, model, forced):
        super().__init__({"node": "dev-control-1", "drainSeconds": 20, "forceDrain": forced})
        self.model = model

    def kubectl(self, *words, stdin="", check=True):
        if words[:2] == ("get", "node"):
            return subprocess.CompletedProcess(words, 0, json.dumps({"status": {}, **self.model.nodes[words[2]]}), "")
        return subprocess.CompletedProcess(words, *self.model.kubectl(words, stdin))

    def wait(self, seconds, condition):
        return condition()


@pytest.mark.parametrize(("forced", "goes"), [(False, False), (["dev-a-2"], False), (["dev-a-1"], True), (True, True)])
def test_the_window_deletes_a_pod_with_no_controller_only_if_forced(forced, goes):
    model = World(["dev-control-1", "dev-a-1"]).model
    model.record["bare"] = ["app-on-dev-a-1"]
    OnModel(model, forced).reboot("dev-a-1")
    notes = model.nodes["dev-a-1"]["metadata"]["annotations"]
    assert (GRANTED in notes, model.pods["dev-a-1"] == []) == (goes, goes)
    assert goes or "default/app-on-dev-a-1" in notes[SKIPPED]
