"""Where the tests keep their sandbox with nodes."""

import os
from pathlib import Path

from tools.sandbox.home import Home

# Apart from the sandbox that the person running the tests may have up.
HOME = Home(Path(os.environ.get("KEELYARD_TEST_SANDBOX", "/var/lib/keelyard-test")))
