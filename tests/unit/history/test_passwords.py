"""Which edits of `backup.password` replace the backups' keys."""

from dataclasses import replace

import pytest

from components.live.keys import Key, Phase, Progress
from tests.support.runs import Runs
from tests.support.stack import GONE, edited
from tests.support.stacks import SMALL, WITH_COPY

SECOND, THIRD = ({"backup.password": f"the {which} password, which is long"} for which in ("second", "third"))


@pytest.fixture
def runs():
    runs = Runs(edited(SMALL, {"backup": WITH_COPY}))
    runs.up({})
    return runs


def generation(runs, changes, reaches="end"):
    rotation = runs.edit(changes).rotations[Key.BACKUP]
    assert runs.up(changes, reaches=reaches).refusals == ()
    if reaches == "end":
        runs.last = replace(runs.last, rotated={Key.BACKUP: Progress.at(rotation.generation, Phase.DROP)})
    return rotation.generation


def test_a_password_that_stays_adds_nothing_to_the_record(runs):
    assert not {"password", "keys"} & runs.edit({}).planned.written().keys()


def test_each_new_password_rotates_once_and_so_does_one_with_a_new_number(runs):
    edits = [SECOND, {}, THIRD | {"backup.rotation": 1}, {}, SECOND]
    assert [generation(runs, changes) for changes in edits] == [1, 1, 2, 2, 3]


def test_a_password_that_is_corrected_after_a_failed_run_joins_that_rotation(runs):
    assert [generation(runs, changes, "planned") for changes in (SECOND, THIRD)] == [1, 1]
    assert [generation(runs, {}) for _ in range(2)] == [1, 1]


def test_a_first_password_rotates_nothing():
    runs = Runs(SMALL)
    assert [generation(runs, changes) for changes in ({}, {"backup": WITH_COPY}, {})] == [0, 0, 0]


def test_a_password_that_was_removed_is_remembered(runs):
    edits = [{"backup": GONE}, {"backup": WITH_COPY}, {"backup": GONE}, {}, {"backup": WITH_COPY, **SECOND}]
    assert [generation(runs, changes) for changes in edits] == [0, 0, 0, 0, 1]
