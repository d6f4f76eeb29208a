import sys
from pathlib import Path

import pytest

from tools.sandbox import commands

from .user import User


@pytest.fixture
def user_of(tmp_path):
    """There are no nodes, so every program that would reach out to one is replaced by one that gets no answer."""

    def make(site):
        user = User(workspace, tmp_path, site)
        for program in ("kubectl", "curl", "ping", "ssh-keyscan"):
            user.install(program, "exit 1")
        return user

    with commands.without_nodes() as workspace:
        yield make


@pytest.fixture
def user(user_of):
    """On Hetzner, with a script for Pulumi, which takes no time and stops wherever a test wants."""
    user = user_of("hetzner")
    user.install("pulumi", f"#!{sys.executable} -IS\n{Path(__file__).with_name('scripted_pulumi.py').read_text()}")
    user.environment["SCRIPT_FOLDER"] = str(user.folder)
    return user
