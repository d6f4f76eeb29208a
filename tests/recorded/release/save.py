"""Saves what a new release leaves with its users: `python -m tests.recorded.release.save NUMBER [SCENE...]`.

The scenes run in a checkout of that release, with its own sandbox and settings, so today's code has no part in them.
They are written for the newest release. The folders of older ones are never made again.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import released

from . import saved, surface


def main(release, scenes):
    into = saved.FOLDER / str(release)
    into.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        checkout = released.checkout(release, Path(scratch))
        (into / "surface.json").write_text(json.dumps(surface.documented(checkout), indent=0) + "\n")
        shutil.copy(Path(__file__).with_name("scenes.py"), checkout / "tests/recorded/release")
        subprocess.run([sys.executable, "-m", "tests.recorded.release.scenes", into, *scenes], cwd=checkout, check=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
