"""Keelyard as pip installs it, in an environment outside the checkout."""

import shutil
import subprocess
import sys
import sysconfig

from .stack import ROOT


def repository(folder):
    """A git repository of the checkout's files as they are now, committed or not."""
    ignored = shutil.ignore_patterns(".git", ".venv", ".*_cache", ".hypothesis", "__pycache__")
    shutil.copytree(ROOT, folder, ignore=ignored)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "test"]):
        subprocess.run([*git, *command], check=True)
    return folder


def install(folder, how):
    """Returns the new environment's `bin`. Its dependencies are this one's, so nothing is downloaded."""
    source, environment = repository(folder / "source"), folder / "environment"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    pip, offline = [environment / "bin/python", "-m", "pip", "-q"], ["--no-deps", "--no-build-isolation", "--no-index"]
    target = f"git+file://{source}"
    if how == "wheel":
        subprocess.run([*pip, "wheel", *offline, "--wheel-dir", folder, source], check=True)
        (target,) = folder.glob("*.whl")
    subprocess.run([*pip, "install", *offline, target], check=True)
    shutil.rmtree(source)
    return environment / "bin"
