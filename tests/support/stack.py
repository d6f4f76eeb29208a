"""Drives one stack as a user would: edit the file, run Pulumi, look."""

import copy
import json
import re
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import sentinel

import yaml

from tools.sandbox import access, commands, passphrase, provision
from tools.sandbox.hetzner.project import Project
from tools.sandbox.plugins import journal
from tools.sandbox.recorder.model import Model
from tools.sandbox.stackfile import StackFile

ROOT = Path(__file__).parents[2]
GONE = sentinel.GONE  # its repr has no address, so every worker of a test run gives a test the same id
ONLY_RECORDS = {"updated cluster-planned", "updated cluster-finished"}  # the changes of an edit that needs no step
# Without nodes, the state is saved once, at the end, and the engine sweeps its memory less often.
QUICK = {"PULUMI_SKIP_CHECKPOINTS": "true", "GOGC": "800"}
_SECRET = "4dabf18193072939515e22adb298388d"  # the key that marks one
_new_stacks = {}  # the files that `pulumi stack init` wrote, by the stack's name


def edited(settings, changes):
    """`changes` maps dotted paths to values, or to GONE."""
    result = copy.deepcopy(settings)
    for path, value in changes.items():
        *blocks, key = path.split(".")
        block = result
        for name in blocks:
            block = block.setdefault(name, {})
        if value is GONE:
            del block[key]
        else:
            block[key] = copy.deepcopy(value)
    return result


def copy_project(folder):
    """Copies the program, for a test that edits it."""
    for part in ("components", "manifests"):
        shutil.copytree(ROOT / part, folder / part)
    for part in ("Pulumi.yaml", "__main__.py"):
        shutil.copy(ROOT / part, folder)


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(1)
    return result


def decrypted(value, salt, mark=lambda secret: secret):
    """Returns a value of the state with its secrets opened, and passed through `mark`."""
    if isinstance(value, list):
        return [decrypted(item, salt, mark) for item in value]
    if not isinstance(value, dict):
        return value
    if _SECRET in value:
        return mark(decrypted(json.loads(passphrase.decrypt(value["ciphertext"], salt)), salt))
    return {key: decrypted(inner, salt, mark) for key, inner in value.items()}


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def text(self):
        return self.stdout + self.stderr

    @property
    def diagnostics(self):
        return self.text.rpartition("\nDiagnostics:")[2].partition("\nOutputs:")[0][-6000:]

    @property
    def changes(self):
        """What Pulumi's display says that it changed, as `verb name`."""
        done = re.findall(r"^ *[-+~]+ +\S+ (\S+) (created|updated|deleted|replaced) ", self.stdout, re.MULTILINE)
        return {f"{verb} {name}" for name, verb in done}


class Stack:
    def __init__(self, workspace, settings, name="dev", project=ROOT):
        self.workspace, self.home, self.name, self.project = workspace, workspace.home, name, project
        self.settings, self._steps_before = copy.deepcopy(settings), 0
        self._is_new = True

    def _init(self):
        """Copies a new stack from the first of its name. `pulumi stack init` derives a key, which is slow by design."""
        is_new, self._is_new = self._is_new, False
        file = self.workspace.stack_file(self.name)
        if not is_new or self.home.has_nodes or self.project != ROOT or file.exists():
            return
        if self.name not in _new_stacks:
            self.workspace.set_up(self.project)
            self.workspace.salt(self.name)
            made = (file, self.workspace.state_file(self.name), self.home.path / "backend/.pulumi/meta.yaml")
            _new_stacks[self.name] = {path.relative_to(self.home.path): path.read_bytes() for path in made}
        for path, content in _new_stacks[self.name].items():
            (self.home.path / path).parent.mkdir(parents=True, exist_ok=True)
            (self.home.path / path).write_bytes(content)

    def write(self):
        file = self.home.path / f"Pulumi.{self.name}.yaml"
        file.write_text(
            yaml.safe_dump({"config": {f"keelyard:{k}": v for k, v in self.settings.items()}}, sort_keys=False)
        )
        return file

    def edit(self, changes):
        self.settings = edited(self.settings, changes)
        return self

    def start(self, *words, env=None):
        quick = {} if self.home.has_nodes else QUICK
        environment = {**self.workspace.environment(self.name), **quick, **(env or {})}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(self.workspace.command(*words), env=environment, text=True, **pipes)

    def run(self, *words, succeeds=True, stdin="", env=None):
        """`succeeds` may be None, for either outcome."""
        process = self.start(*words, env=env)
        output = process.communicate(stdin, timeout=3000)
        result = Result(process.returncode, *output)
        if succeeds is not None:
            assert (result.status == 0) == succeeds, f"{words} gave {result.status}:\n{result.diagnostics}"
        return result

    def configure(self, *, encrypts=True):
        """Gives Pulumi the file. Without `encrypts`, its credentials are in plain text, as if typed into it."""
        self._init()
        commands.configure(self.workspace, self.project, self.write(), self.name)
        if not encrypts:
            file = self.workspace.stack_file(self.name)
            plain = {"config": {f"keelyard:{key}": value for key, value in StackFile(file).settings().items()}}
            file.write_text(self.workspace.with_salt(self.name, yaml.safe_dump(plain)))

    def up(self, *flags, succeeds=True, env=None):
        self.configure()
        self._steps_before = len(journal.read(self.home))
        started = time.monotonic()
        result = self.run("pulumi", "up", "--yes", "--skip-preview", *flags, succeeds=succeeds, env=env)
        print(
            f"pulumi up: {time.monotonic() - started:.0f} s",
            *re.findall(r"\S+ \w+ed \(\d\d+s\)", result.stdout),
            sep="; ",
        )
        if result.status:
            print(result.diagnostics)
        if self.home.has_nodes:
            access.refresh(self.workspace)
        return result

    def preview(self, *flags, succeeds=True, env=None):
        self._init()
        command = commands.preview_in(self.workspace, self.project, self.write(), self.name)
        return self.run(*command, *flags, succeeds=succeeds, env=env)

    def refuses(self, changes):
        """What the preview says against an edit, which is then undone."""
        before = self.settings
        try:
            said = self.edit(changes).preview(succeeds=False).text
        finally:
            self.settings = before
        assert "Traceback" not in said
        return said

    def assert_settled(self, *, refreshed=False):
        if refreshed:
            self.run("pulumi", "refresh", "--yes", "--skip-preview")
        assert self.up("--expect-no-changes").changes == set()

    def destroy(self, succeeds=True):
        self._steps_before = len(journal.read(self.home))
        return self.run("pulumi", "destroy", "--yes", "--skip-preview", succeeds=succeeds)

    def lose_state(self):
        """The backend is empty, and the stack is made anew, under another key. The stack file remains."""
        shutil.rmtree(self.home.path / "backend/.pulumi")
        self.workspace.stack_file(self.name).unlink()
        self.configure()

    @property
    def steps(self):
        """The stand-ins' journal of the last `up` or `destroy`."""
        return journal.read(self.home)[self._steps_before :]

    def sent(self, step):
        """The script that the last `up` sent for a step, in a sandbox without nodes."""
        (text,) = (
            s["inputs"]["stdin"] for s in self.steps if s["name"] == step and s["type"] == "ssh" and "inputs" in s
        )
        return text

    def model(self):
        """The cluster that the recorded steps have made."""
        (record,) = self.home.read("recorded")["clusters"].values()
        return Model(record)

    def outputs(self):
        if self.home.has_nodes:
            return self.workspace.outputs(self.name)
        roots = (one for one in self.resources() if one["type"] == "pulumi:pulumi:Stack")
        return decrypted(next(roots, {}).get("outputs", {}), self.workspace.salt(self.name))

    def resources(self):
        return json.loads(self.workspace.state_file(self.name).read_text())["checkpoint"]["latest"].get("resources", [])

    def urn(self, kind, name):
        (urn,) = (r["urn"] for r in self.resources() if r["urn"].endswith(f":{kind}::{name}"))
        return urn

    def at_hetzner(self, kind=None):
        items = Project(self.home.read("hetzner")).items.values()
        return [item for item in items if not item.get("provided") and kind in (None, item["kind"])]

    def set_faults(self, **faults):
        with self.home.edit("faults") as current:
            current.clear()
            current.update(faults)

    def inside(self, action, *arguments):
        provision.inside(self.home, action, *arguments)
