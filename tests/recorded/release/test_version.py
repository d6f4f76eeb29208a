"""The command and the package give one version, from a checkout and once installed."""

import subprocess

from components import __version__
from tests.support import installed
from tests.support.stack import ROOT


def printed(folder, *command):
    return subprocess.check_output(command, cwd=folder, text=True)


def test_a_checkout_prints_its_version_without_a_stack(tmp_path):
    assert printed(tmp_path, ROOT / "bin/keelyard", "--version") == f"keelyard {__version__}\n"


def test_the_installed_command_prints_the_version_that_pip_knows(tmp_path):
    programs = installed.install(tmp_path, "wheel")
    ask = "from importlib.metadata import version; print(version('keelyard'))"
    assert printed(tmp_path, programs / "python", "-c", ask) == f"{__version__}\n"
    assert printed(tmp_path, programs / "keelyard", "--version") == f"keelyard {__version__}\n"
