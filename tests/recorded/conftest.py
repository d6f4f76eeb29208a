import shutil

import pytest

from tests.support.stack import Stack
from tools.sandbox import commands


@pytest.fixture(scope="session", autouse=True)
def start_warm(warm_python):
    """For the tests that make their own sandbox too."""


@pytest.fixture(scope="session")
def first_runs(tmp_path_factory):
    """A state holds its sandbox's ports, so every copy goes back into the one sandbox where it was made."""
    copies = {}

    def replace_all(source):
        shutil.rmtree(workspace.home.path)
        shutil.copytree(source, workspace.home.path, symlinks=True)

    def keep():
        return shutil.copytree(workspace.home.path, tmp_path_factory.mktemp("sandbox") / "home", symlinks=True)

    def restore(settings):
        stack, key = Stack(workspace, settings), repr(settings)
        if key in copies:
            replace_all(copies[key][0])
        else:
            replace_all(empty)
            said = stack.up().text
            copies[key] = keep(), said
        stack.first_run = copies[key][1]
        return stack

    with commands.without_nodes() as workspace:
        empty = keep()
        yield restore


@pytest.fixture
def built(first_runs):
    """Gives a test one stack after its first `up`, which runs once for each stack file. `first_run` is what it said."""
    return first_runs
