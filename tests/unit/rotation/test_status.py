"""What `keelyard status` says of each key."""

import datetime as dt
from dataclasses import replace

import pytest

from components.live.health import keys
from components.live.membership.picture import LiveNode, Picture
from tests.support.runs import Runs
from tests.support.stacks import SMALL

TODAY = dt.date(2027, 1, 11)


def access(progress, dates=("2026-01-11", "2027-01-01")):
    runs = Runs(SMALL)
    runs.up({})
    return replace(runs.last.access, key_dates={"ca": dates}, rotated={"ca": progress})


@pytest.mark.parametrize(
    ("progress", "days", "unfinished"), [(0, 365, "trust"), (1, 365, "switch"), (2, 365, "drop"), (3, 10, None)]
)
def test_a_key_is_as_old_as_the_oldest_that_still_works(progress, days, unfinished):
    (state,) = keys.states(access(progress), TODAY)
    assert (state.days, state.unfinished) == (days, unfinished)
    assert [finding.is_wrong for finding in keys.findings(access(progress), Picture(), TODAY)] == [True] * bool(
        unfinished
    )


def test_an_age_that_is_not_known_is_not_guessed():
    (state,) = keys.states(access(0, [""]), TODAY)
    assert (state.days, state.unfinished) == (None, None)


@pytest.mark.parametrize(("note", "is_told"), [("ca:2", True), ("", True), ("ca:3", False)])
def test_a_joined_stack_that_still_trusts_the_old_ca_is_a_fault(note, is_told):
    picture = Picture({"spare-a": LiveNode("spare-a", "spare", keys=note), "own": LiveNode("own", "dev")})
    assert ["stack spare" in one.found for one in keys.findings(access(3), picture, TODAY)] == [True] * is_told
