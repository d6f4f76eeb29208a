import os
from pathlib import Path

import pytest

from tools.sandbox import commands
from tools.sandbox.home import Home

# Apart from the sandbox that the person running the tests may have up.
HOME = Home(Path(os.environ.get("KEELYARD_TEST_SANDBOX", "/var/lib/keelyard-test")))


@pytest.fixture(scope="module")
def workspace():
    """A sandbox with nodes. A module's tests share it, and run in the order that they are written."""
    commands.down(HOME)
    yield commands.start(HOME)
    if not os.environ.get("KEELYARD_KEEP"):
        commands.down(HOME)
