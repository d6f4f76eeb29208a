"""Which Kubernetes the shipped stack files ask for, and what is said of an old one."""

import datetime as dt
import shutil

import pytest

from components.config.version import NEWEST_MINOR, OLDEST_MINOR, Version, end_of_life_warning
from components.pins import PINS
from tests.support.stack import ROOT, edited
from tools.sandbox import cli, commands, default_file
from tools.sandbox.stackfile import StackFile
from tools.sandbox.tools.kubernetes import QUICKEST, require_known

from .test_examples import STACK_FILES


def test_the_stack_files_ask_for_the_pinned_version_which_the_sandbox_can_build():
    pinned = PINS.releases["kubernetes"].version
    assert {StackFile(file).scalar("kubernetes", "version") for file in STACK_FILES} == {pinned}
    require_known(pinned)


def test_a_minor_is_warned_of_from_the_day_after_its_end():
    old = Version(1, 34, 3)
    assert end_of_life_warning(old, dt.date(2026, 10, 27)) is None
    assert "1.34 reached its end of life on 2026-10-27" in end_of_life_warning(old, dt.date(2026, 10, 28))
    assert "to 1.35 or later" in end_of_life_warning(old, dt.date(2026, 10, 28))
    assert "to 1.36 or later" in end_of_life_warning(old, dt.date(2027, 3, 1))
    for minor in range(OLDEST_MINOR, NEWEST_MINOR + 1):
        assert "take a newer one" in end_of_life_warning(Version(1, minor, 0), dt.date.max)


@pytest.fixture
def file_of(monkeypatch):
    """The file that `sandbox up` takes, when it is run in a folder."""

    def run(folder, *words):
        taken = []
        monkeypatch.setattr(commands, "up", lambda _home, _project, file, *_: taken.append(file))
        monkeypatch.setattr("sys.argv", ["sandbox", "up", *map(str, words)])
        monkeypatch.chdir(folder)
        with pytest.raises(SystemExit):
            cli.main()
        return taken[0]

    return run


def test_the_readmes_command_builds_the_sample_on_a_version_that_needs_no_build(file_of):
    sample = ROOT / "Pulumi.dev.yaml"
    assert StackFile(file_of(ROOT)).settings() == edited(
        StackFile(sample).settings(), {"kubernetes": {"version": QUICKEST, "networkPolicy": False}}
    )
    assert file_of(ROOT, sample) == sample


def test_a_project_of_ones_own_and_an_edited_sample_are_taken_as_they_are(file_of, tmp_path, monkeypatch):
    shutil.copy(ROOT / "Pulumi.yaml", tmp_path)
    own = shutil.copy(ROOT / "Pulumi.dev.yaml", tmp_path / "Pulumi.dev.yaml")
    assert file_of(tmp_path) == own
    monkeypatch.setattr(default_file, "IMPORT_ROOT", tmp_path)  # now it is the checkout
    assert file_of(tmp_path) == default_file.DEMO
    own.write_text(own.read_text().replace("count: 2", "count: 3"))
    assert file_of(tmp_path) == own
