"""Where new nodes go."""

from components.config import parse, plan_nodes
from components.config.nodes import emptiest, majority
from tests.support.stack import edited
from tests.support.stacks import HETZNER

EUROPE = ["fsn1", "nbg1", "hel1"]


def nodes(changes):
    return plan_nodes(parse(edited(HETZNER, {"pools.general.count": 0, **changes}), default_name="dev"))


def test_a_node_stays_and_a_new_one_fills_the_gap_of_one_that_leaves():
    made = {"dev-control-1": "hel1", "dev-control-2": "nbg1", "dev-control-3": "fsn1"}
    renewed = nodes({"pools.control": {"role": "control-plane", "nodes": [1, 3, 4]}})
    places = emptiest(renewed, {"control": EUROPE}, made)
    assert places == {"dev-control-1": "hel1", "dev-control-3": "fsn1", "dev-control-4": "nbg1"}


def test_control_planes_of_several_pools_are_spread_together():
    planned = nodes({"pools.control.count": 2, "pools.fixed": {"role": "control-plane", "count": 1}})
    places = emptiest(planned, {"control": EUROPE, "fixed": ["fsn1"]}, {})
    assert sorted(places.values()) == sorted(EUROPE)
    assert list(majority(planned, places, "")) == []


def test_two_places_leave_a_majority_in_one():
    planned = nodes({})
    (said,) = majority(planned, emptiest(planned, {"control": EUROPE[:2]}, {}), "Add one")
    assert said.startswith("fsn1 holds 2 of etcd's 3 members")
