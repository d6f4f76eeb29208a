"""A step is several shell files and its data, joined. ShellCheck sees one file, so it can't tell what a step lacks."""

import re
import shlex

import pytest

from components.ssh.script import without_comments
from tests.support.stack import edited
from tests.support.stacks import PROXMOX, SMALL
from tools.sandbox.plugins import journal

FUNCTION = re.compile(r"^(\w+)\(\) \{(?: .*\}(?: #.*)?$|(?s:.*?)^\}$)", re.MULTILINE)
FROM_BASH = {"BASH_REMATCH", "HOSTNAME", "RANDOM", "SECONDS"}
FROM_THE_SYSTEM = {*FROM_BASH, "SSH_AGENT_PID", "ID", "VERSION_ID", "VERSION_CODENAME"}
DAY_TWO = {"maintenance": {"reboot": "now", "bridgeEtcd": True}, "restore.snapshot": "dev-control-1-20270101-000000"}
LAN = {
    "pools.control.count": 1,
    "pools.general": {"count": 1, "prepared": True},
    "pools.metal": {"hosts": {"a": {"address": "192.168.1.50"}}},
}


def with_environment(inputs):
    """A step that runs on this computer may get its data there."""
    return "".join(f"{name}=\n" for name in inputs.get("environment") or ()) + inputs["stdin"]


def lacks(script):
    """The variables that code which can be reached reads without a default, and that nothing sets."""
    script = without_comments(script)
    functions = {found[1]: found[0] for found in FUNCTION.finditer(script)}
    if "\nPREPARED=true\n" in script:  # nothing is installed there
        functions |= {"install_node": "", "download_version": ""}
    reached = FUNCTION.sub("", script)
    while called := functions.keys() & set(re.findall(r"\w+", reached)):
        reached += "\n".join(map(functions.pop, called))
    read = re.findall(r"\$\{?[#!]?([A-Z][A-Z_\d]+)\b(?!:?[-+])", reached)
    return set(read) - set(re.findall(r"\b([A-Z][A-Z_\d]+)\+?=", reached)) - FROM_THE_SYSTEM


def with_payload(script):
    """A step that runs on any machine is a text within the script that sends it."""
    _, is_sent, rest = script.partition("\nPAYLOAD=")
    words = shlex.shlex(rest, posix=True)
    words.whitespace_split, words.commenters = True, ""
    return words.get_token() if is_sent else script


@pytest.mark.parametrize("settings", [SMALL, edited(PROXMOX, LAN)], ids=["hetzner", "lan"])
def test_no_step_reads_a_variable_that_it_lacks(recorded, settings):
    stack = recorded(settings)
    stack.up()
    stack.edit({"kubernetes.scheduler.extraArgs": {"v": 1}}).up()
    stack.edit(DAY_TWO).up()
    sent = [step for step in journal.read(stack.home) if "\n" in (step.get("inputs", {}).get("stdin") or "")]
    scripts = {
        f"{step['name']} {number}": with_payload(with_environment(step["inputs"])) for number, step in enumerate(sent)
    }
    upgrade = next(text for name, text in scripts.items() if name.startswith("dev-control-1-upgrade-node "))
    assert lacks(upgrade.replace("\nIS_FIRST=", "\nOTHER=")) == {"IS_FIRST"}
    assert {name: lacks(script) for name, script in scripts.items() if lacks(script)} == {}
