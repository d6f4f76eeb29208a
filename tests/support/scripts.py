"""Finds what a script lacks. A step is several shell files and its data, and ShellCheck sees one file at a time."""

import json
import re
import shlex

from components.ssh.script import without_comments
from tools.sandbox.plugins import journal
from tools.sandbox.recorder.machines import data_of

FUNCTION = re.compile(r"^(\w+)\(\) \{(?: .*\}(?: #.*)?$|(?s:.*?)^\}$)", re.MULTILINE)
FROM_BASH = {"BASH_REMATCH", "EPOCHSECONDS", "HOSTNAME", "PWD", "RANDOM", "SECONDS"}
FROM_THE_SYSTEM = {*FROM_BASH, "SSH_AGENT_PID", "ID", "VERSION_ID", "VERSION_CODENAME"}


def with_environment(inputs):
    """A step that runs on this computer may get its data there."""
    return "".join(f"{name}=\n" for name in inputs.get("environment") or ()) + inputs["stdin"]


def _unread_in_its_role(script):
    """One script notes the peers on every end of a link, and tells its role by PORT."""
    if "\nHUB_SITE=" not in script:
        return set()
    if "\nPORT=" not in script:  # a joined stack's step on the hub
        return {"ADDRESS", "JOINED_NETWORKS", "PORT", "PRIVATE_KEY"}
    return {"JOINED_NETWORKS"} if "\nPORT=0\n" in script else set()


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
    missing = set(read) - set(re.findall(r"\b([A-Z][A-Z_\d]+)\+?=", reached)) - FROM_THE_SYSTEM
    return missing - _unread_in_its_role(script)


def with_payload(script):
    """A step that runs on any machine is a text within the script that sends it."""
    _, is_sent, rest = script.partition("\nPAYLOAD=")
    words = shlex.shlex(rest, posix=True)
    words.whitespace_split, words.commenters = True, ""
    return words.get_token() if is_sent else script


def with_those_it_carries(script):
    """The joiner's settings hold the scripts of an autoscaled server, as JSON."""
    if "\nSTEP=joiner\n" not in script or not (settings := data_of(script)["SETTINGS"]):
        return [script]
    carried = (one["text"] for group in json.loads(settings)["groups"].values() for one in group["scripts"])
    return [script.replace(shlex.quote(settings), ""), *carried]


def lacking(home):
    """Returns, by step, what any script that the sandbox has been sent lacks."""
    sent = (step for step in journal.read(home) if "\n" in (step.get("inputs", {}).get("stdin") or ""))
    names = {with_environment(step["inputs"]): step["name"] for step in sent}
    scripts = ((name, one) for script, name in names.items() for one in with_those_it_carries(with_payload(script)))
    return {name: missing for name, script in scripts if (missing := lacks(script))}
