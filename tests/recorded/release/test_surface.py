"""A program, stack file or script that follows a release's user docs still finds every name that they show."""

import json

import pytest

from tests.support.released import RELEASES
from tests.support.stack import ROOT

from . import saved, surface


@pytest.fixture(scope="module")
def today():
    return surface.offered(ROOT)


def documented(release):
    return json.loads((saved.FOLDER / str(release) / "surface.json").read_text())


@pytest.mark.parametrize("release", RELEASES)
def test_every_documented_name_argument_setting_and_command_is_still_there(release, today):
    assert surface.breaks(documented(release), today) == []


def test_a_name_that_goes_and_a_setting_that_becomes_required_are_both_noticed(today):
    gone = {"Cluster.options", "keelyard.backup.keep", "keelyard recover --copy"}
    offers = {kind: set(names) - gone for kind, names in today["offers"].items()}
    demands = [*today["demands"], ["keelyard.backup", "keelyard.backup.every"], ["keelyard.new", "keelyard.new.key"]]
    found = surface.breaks(documented(2), {"offers": offers, "demands": demands})
    assert set(found) == {"keelyard.backup.every is now required", *(f"{name} is gone" for name in gone)}
