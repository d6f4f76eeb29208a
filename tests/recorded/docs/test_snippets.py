"""Each section's edits are pasted into the tutorial's files, as they stand, and its commands are run by Pulumi."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from components.config import secrecy
from components.engine.private import use_config
from components.engine.stack_file import load_with
from tests.support import manual, tutorial
from tests.support.stack import ROOT
from tools.sandbox import commands
from tools.sandbox.api import hetzner, proxmox
from tools.sandbox.lan import hosts
from tools.sandbox.stackfile import StackFile

from .test_examples import PAGES, SCHEMA

ON_A_LAN = re.compile(r"^(proxmox|prepared|hosts|talos)\.md|loadBalancer:|pciDevices|site: hetzner|wireguard\.hub ")
ANSWERS = {"failoverToken": hetzner.SECOND_TOKEN, "hcloud:token": hetzner.TOKEN, "apiToken": proxmox.TOKEN}
SECTIONS = [
    pytest.param(f"{page.name} {section}", id=f"{page.name}: {section.lstrip('# ').splitlines()[0]}")
    for page in PAGES
    for section in re.split(r"\n(?=#+ )", page.read_text())
    if any(manual.edits(section))
]
# The sections that a section builds on.
NEEDS = {
    "backups.md ## Back up volumes": ["Add a bucket"],
    "backups.md ## Restore a namespace": ["Add a bucket", "Back up volumes"],
    "backups.md ## Recover a lost state": ["Add a bucket", "Back up volumes"],
}


def section_of_backups(heading):
    return next(one.values[0] for one in SECTIONS if one.id == f"backups.md: {heading}")


@pytest.fixture(scope="module")
def workspace():
    with commands.without_nodes() as workspace:
        workspace.set_up(ROOT)
        workspace.with_salt("demo", "")
        keys = workspace.home.path / ".ssh"
        keys.mkdir()
        for suffix in ("", ".pub"):
            for name in ("id_ed25519", "keelyard_hosts"):
                shutil.copy(hosts.key(workspace.home, "login").with_suffix(suffix), keys / f"{name}{suffix}")
        yield workspace


def run(workspace, lines, stack="demo"):
    """A command that asks for a secret gets an answer."""
    environment = {**workspace.environment(stack), "HOME": str(workspace.home.path)}
    for line in lines.splitlines():
        answer = next((value for key, value in ANSWERS.items() if key in line), "a secret that is long enough")
        subprocess.run(
            ["bash", "-c", line], env=environment, cwd=workspace.home.path, input=answer, text=True, check=True
        )


def paste(file, snippet):
    """Each key goes into the shared file if that has it, and otherwise into the stack's."""
    shared_file = file.with_name("common.yaml")
    own, shared, piece = (yaml.safe_load(text) for text in (file.read_text(), shared_file.read_text(), snippet))
    if snippet.startswith("config:"):
        own |= piece
    else:
        indent, place = re.match(r"( *)# under (\S+):\n", snippet).groups()
        assert {line[: len(indent)] for line in snippet.splitlines()} == {"  " if place == "config" else "    "}
        in_shared = shared["config"] if place == "config" else shared["config"].get(place, {})
        in_own = own["config"] if place == "config" else own["config"].setdefault(place, {})
        for key, value in piece.items():
            (in_shared if key in in_shared else in_own)[key] = value
    file.write_text(yaml.safe_dump(own))
    shared_file.write_text(yaml.safe_dump(shared))


def names_in(file):
    return {path for path, _ in secrecy.leaves(StackFile(file).settings())}


@pytest.mark.parametrize("section", SECTIONS)
def test_a_sections_edits_give_a_good_stack_file(workspace, section, monkeypatch, tmp_path):
    written = tutorial.stack_file(tmp_path, "proxmox" if ON_A_LAN.search(section) else "hetzner")
    shutil.copy(tmp_path / "common.yaml", workspace.folder)
    file = workspace.stack_file("demo")
    file.write_text(workspace.with_salt("demo", written.read_text()))
    needed = NEEDS.get(section.splitlines()[0], ())
    for edit in (edit for text in (*map(section_of_backups, needed), section) for edit in manual.edits(text)):
        if edit.startswith("pulumi "):
            before = names_in(file)
            run(workspace, edit)
            removes = "config rm" in edit or " ''\n" in edit
            assert (before <= names_in(file)) != removes, "the command dropped a setting, or failed to"
        else:
            paste(file, edit)
    settings = StackFile(file).settings()
    entries = json.loads(workspace.run("pulumi", "config", "--json", "--show-secrets", stack="demo"))
    use_config({key: entry["value"] for key, entry in entries.items()})
    monkeypatch.chdir(workspace.folder)
    monkeypatch.setenv("PULUMI_CONFIG_SECRET_KEYS", json.dumps([key for key in entries if entries[key]["secret"]]))
    monkeypatch.setattr("pulumi.get_stack", lambda: "demo")
    try:
        load_with(None, {})
    finally:
        use_config({})
    SCHEMA.validate({"config": {f"keelyard:{key}": value for key, value in settings.items()}})
