"""Runs a whole script that would wipe a machine, with a temporary folder as that machine."""

import re
import shutil
import subprocess

from components.ssh import script

from .stack import Result

# The only real programs on its PATH. Any other is a stub, or is not found.
_HARMLESS = "cat chmod cp cut date flock grep mkdir mktemp mv rm sed sort stat tail timeout tr uniq wc xargs"
_STUBS = "apt-mark crictl ip kubeadm kubectl nft systemctl"
_ABSOLUTE = re.compile(r"""(?<=[\s="'(<>])(?=/(etc|opt|root|run|usr|var)\b)""")
# For a path that the move has missed.
_FENCE = """
PATH=$ROOT/bin
inside() {
  local word
  for word in "${@:2}"; do
    [[ $word == -* || $word == "$ROOT"/?* ]] || { echo "$word" >>"$ROOT/outside"; exit 99; }
  done
  command "$@"
}
rm() { inside rm "$@"; }; mv() { inside mv "$@"; }; cp() { inside cp "$@"; }
sync() { :; }; sleep() { SECONDS=$((SECONDS + 100)); }
"""


class StubNode:
    def __init__(self, root, *stubs):
        self.root, self.state = root, root / "var/lib/keelyard"
        for folder in (root / "bin", root / "run", self.state):
            folder.mkdir(parents=True)
        for name in _HARMLESS.split():
            (root / "bin" / name).symlink_to(shutil.which(name))
        for name in (*_STUBS.split(), *stubs):
            self.stub(name)

    def stub(self, name, body=""):
        """Makes a program that notes its call, and then runs the body. It may stand for a library's function."""
        assert name not in _HARMLESS.split()
        file = self.root / "bin" / name
        file.write_text(f'#!/bin/sh\necho {name} "$@" >>"{self.root}/calls"\n{body}\n')
        file.chmod(0o700)

    def write(self, path, text=""):
        """Takes a path from the node's root, without the first slash."""
        (file := self.root / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def remembers(self, **files):
        for name, text in files.items():
            self.write(f"var/lib/keelyard/{name}", text)

    def run(self, files, **data):
        self.write("calls")
        prelude, *rest = (_ABSOLUTE.sub(str(self.root), script.source(file)) for file in (script.PRELUDE, *files))
        data = {"STEP": "test", "NODE": "node", "ROOT": str(self.root), "CRI_SOCKET": "socket", **data}
        text = script.assignments(data) + prelude + _FENCE + "".join(rest)
        command, environment = [shutil.which("bash"), "-c", text], {"PATH": str(self.root / "bin")}
        ran = subprocess.run(command, cwd=self.root, env=environment, capture_output=True, text=True, timeout=20)
        assert not (self.root / "outside").exists()
        assert "command not found" not in (self.root / "var/log/keelyard/test.log").read_text()
        return Result(ran.returncode, ran.stdout, ran.stderr)

    def calls(self, *starts):
        """Returns the last run's calls that start in one of these ways, each cut to that start. With none, all."""
        lines = (self.root / "calls").read_text().splitlines()
        return [start for line in lines for start in starts if line.startswith(start)] if starts else lines
