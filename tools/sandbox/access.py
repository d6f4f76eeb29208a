"""Turns the stacks' outputs into what `kubectl` and `ssh NODE` need inside the sandbox."""

import re
import shutil

from .lan import hosts
from .workspace import Workspace, write_program

_FILES = ("kubeconfig", "sshConfig", "sshPrivateKey", "knownHosts")


def refresh(workspace: Workspace) -> None:
    root = workspace.home.path / "access"
    root.mkdir(mode=0o700, exist_ok=True)
    for state in workspace.home.path.glob("backend/.pulumi/stacks/*/*.json"):
        folder = root / state.stem
        if (folder / "sshConfig").exists() and (folder / "sshConfig").stat().st_mtime > state.stat().st_mtime:
            continue
        outputs = workspace.outputs(state.stem)
        folder.mkdir(exist_ok=True)
        for name in _FILES:
            (folder / name).touch(0o600)
            (folder / name).write_text(re.sub(r"~/\.ssh/keelyard/[^/]+", str(folder), str(outputs.get(name, ""))))
    (root / "ssh_config").write_text(
        f"Include {root}/*/sshConfig\nHost *\nIdentityFile {hosts.key(workspace.home, 'login')}\n"
    )
    write_program(workspace.programs / "ssh", [shutil.which("ssh") or "ssh", "-F", root / "ssh_config"])
