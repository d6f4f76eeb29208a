"""A Pulumi project, backend and set of plugins of the sandbox's own. The program in it is the user's, unchanged."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

import yaml

from . import passphrase, product
from .api.hetzner import TOKEN
from .errors import SandboxError
from .home import Home
from .internet import authority
from .shell import run
from .tools import pulumi
from .world import lifecycle

# What could lead a run to a real account, backend or proxy.
_OUTSIDE = ("PULUMI_", "HCLOUD_", "PROXMOX_", "AWS_", "KUBE", "SSH_AUTH_SOCK", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")


def write_program(path: Path, command: Sequence[str | Path]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    draft.chmod(0o755)
    draft.replace(path)


class Workspace:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.folder = home.path / "project"
        self.programs = home.path / "bin"

    @property
    def stack(self) -> str:
        """The one used last."""
        return str(self.home.read("workspace").get("stack", "dev"))

    def stack_file(self, stack: str) -> Path:
        return self.folder / f"Pulumi.{stack}.yaml"

    @property
    def _virtualenv(self) -> Path:
        """Without nodes, the tests name one whose Python starts faster."""
        named = None if self.home.has_nodes else os.environ.get("KEELYARD_RECORDED_VIRTUALENV")
        return Path(named or sys.prefix)

    def set_up(self, project: Path) -> None:
        """`project` is the folder with Pulumi.yaml and the program."""
        description = yaml.safe_load((project / "Pulumi.yaml").read_text())
        description["runtime"] = {"name": "python", "options": {"virtualenv": str(self._virtualenv)}}
        for folder in (self.folder, self.home.path / "backend"):
            folder.mkdir(mode=0o700, exist_ok=True)
        for old in self.folder.iterdir():
            if old.is_symlink():
                old.unlink()
        for entry in project.iterdir():
            if not entry.name.startswith((".", "Pulumi.")):
                (self.folder / entry.name).symlink_to(entry.absolute())
        (self.folder / "Pulumi.yaml").write_text(yaml.safe_dump(description))
        write_program(self.programs / "pulumi", [pulumi.cli(), "--cwd", self.folder])
        write_program(self.programs / "keelyard", product.command_line())
        stand_in = [str(self._virtualenv / "bin/python"), *lifecycle.python("plugins")[1:]]
        for name in ("command", "hcloud", "kubernetes", "proxmoxve"):
            version = metadata.version(f"pulumi-{name}")
            plugin = self.home.path / f"pulumi/plugins/resource-{name}-v{version}/pulumi-resource-{name}"
            write_program(plugin, self._real_plugin(name) or [*stand_in, name, version])

    def _real_plugin(self, name: str) -> list[Path]:
        if self.home.has_nodes and name == "kubernetes":
            return [pulumi.kubernetes_provider()]
        installed = self.home.has_nodes and name == "command" and pulumi.installed_plugin(name)
        return [installed] if installed else []

    def environment(self, stack: str | None = None) -> dict[str, str]:
        path, stack = self.home.path, stack or self.stack
        return {
            **{key: value for key, value in os.environ.items() if not key.upper().startswith(_OUTSIDE)},
            "PATH": f"{self.programs}{os.pathsep}{os.environ['PATH']}",
            "KEELYARD_SANDBOX": str(path),
            "PULUMI_HOME": str(path / "pulumi"),
            "PULUMI_BACKEND_URL": f"file://{path}/backend",
            "PULUMI_STACK": stack,
            "PULUMI_CONFIG_PASSPHRASE": passphrase.PASSPHRASE,
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
            "PULUMI_IGNORE_AMBIENT_PLUGINS": "true",  # a real cloud's plugin on PATH must never be used
            "PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS": "true",
            "HCLOUD_TOKEN": TOKEN,
            "HCLOUD_ENDPOINT": f"http://127.0.0.1:{self.home.read('api')['hetzner']}/v1",
            "KUBECONFIG": str(path / "access" / stack / "kubeconfig"),
            "HELM_CACHE_HOME": str(path / "helm-cache"),
            "KUBECACHEDIR": str(path / "kubectl-cache"),
            **dict.fromkeys(("CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"), str(authority.certificate())),
        }

    def command(self, *words: str | Path) -> list[str]:
        return [*(lifecycle.enter(self.home) if self.home.has_nodes else []), *map(str, words)]

    def call(self, *words: str | Path, stack: str | None = None) -> int:
        """Runs a command with this terminal."""
        with subprocess.Popen(self.command(*words), env=self.environment(stack)) as process:
            while True:
                try:
                    return process.wait()
                except KeyboardInterrupt:
                    continue  # it got the signal too, and Pulumi needs time to save its state

    def run(self, *words: str | Path, stack: str | None = None, stdin: str | None = None) -> str:
        return run(*self.command(*words), env=self.environment(stack), stdin=stdin)

    def salt(self, stack: str) -> str:
        """Makes the stack if it is new, and returns its `encryptionsalt`."""
        if not self.stack_file(stack).exists():
            try:
                self.run("pulumi", "stack", "init", stack, "--no-select", stack=stack)
            except SandboxError as error:
                raise SandboxError(f"Pulumi could not make the stack {stack}: {str(error).splitlines()[-1]}") from None
        return str(yaml.safe_load(self.stack_file(stack).read_text())["encryptionsalt"])

    def with_salt(self, stack: str, config: str) -> str:
        """Makes the stack if it is new, and returns a stack file for it."""
        return f"encryptionsalt: {self.salt(stack)}\n{config}"

    def state_file(self, stack: str) -> Path | None:
        return next(self.home.path.glob(f"backend/.pulumi/stacks/*/{stack}.json"), None)

    def outputs(self, stack: str) -> dict[str, object]:
        return dict(json.loads(self.run("pulumi", "stack", "output", "--json", "--show-secrets", stack=stack)))
