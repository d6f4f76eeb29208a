"""A throwaway Pulumi project and backend, in one folder. The program in it is the checkout's, unchanged."""

import json
import os
import secrets
import sys
from pathlib import Path

import psutil
import yaml

from components.config import StackConfig, parse

from .plan import Settings
from .programs import Programs
from .redact import Redactor
from .terminal import Terminal

ROOT = Path(__file__).parents[2]
_LONGEST_RUN = 3600


def folders() -> Path:
    """Not a temporary folder: a state that was kept must outlast a reboot."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state").absolute() / "keelyard/live"


def _inherited(name: str) -> bool:
    """Of Pulumi's variables, only those about its plugins. Others could choose a backend, a stack or flags."""
    return not name.startswith("PULUMI_") or name == "PULUMI_HOME" or "PLUGIN" in name


class Stack:
    def __init__(self, folder: Path, terminal: Terminal, redactor: Redactor) -> None:
        self.folder, self.name, self._redactor = folder, folder.name, redactor
        self._project, self._passphrase = folder / "project", folder / "passphrase"
        self._file = self._project / f"Pulumi.{self.name}.yaml"
        environment = {
            **{name: value for name, value in os.environ.items() if _inherited(name)},
            "PULUMI_BACKEND_URL": (folder / "backend").as_uri(),
            "PULUMI_CREDENTIALS_PATH": str(folder),  # so that the user stays logged in where they were
            "PULUMI_CONFIG_PASSPHRASE_FILE": str(self._passphrase),
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "KUBECONFIG": str(folder / "kubeconfig"),
            "KUBECACHEDIR": str(folder / "kubectl-cache"),
        }
        self.programs = Programs(terminal, folder, environment)

    def create(self, largest: Settings) -> None:
        for part in (self._project, self.folder / "backend"):
            part.mkdir()
        self._passphrase.write_text(secrets.token_hex(32))
        self._redactor.add_secret(self._passphrase.read_text())
        (self.folder / "settings.json").write_text(json.dumps(largest))
        for part in (ROOT / "__main__.py", ROOT / "components", ROOT / "manifests"):
            (self._project / part.name).symlink_to(part)
        project = yaml.safe_load((ROOT / "Pulumi.yaml").read_text())
        project["runtime"] = {"name": "python", "options": {"toolchain": "pip", "virtualenv": sys.prefix}}
        (self._project / "Pulumi.yaml").write_text(yaml.safe_dump(project))
        self._pulumi("stack", "init", "--no-select", "--secrets-provider=passphrase")

    def reopen(self) -> StackConfig:
        """The settings that an earlier run was made with."""
        self._redactor.add_secret(self._passphrase.read_text())
        return parse(json.loads((self.folder / "settings.json").read_text()))

    def configure(self, settings: Settings) -> None:
        document = yaml.safe_load(self._file.read_text())  # it holds the passphrase's salt
        document["config"] = {f"keelyard:{key}": value for key, value in settings.items()}
        self._file.write_text(yaml.safe_dump(json.loads(json.dumps(document))))  # without YAML's aliases

    def _pulumi(self, *words: str, shown: bool = False) -> str:
        common = ("--cwd", self._project, f"--stack={self.name}", "--non-interactive", "--color=never")
        return self.programs.run("pulumi", *words, *common, seconds=_LONGEST_RUN, shown=shown)

    def preview(self, *flags: str) -> str:
        return self._pulumi("preview", "--suppress-outputs", *flags)

    def apply(self, command: str, *flags: str) -> None:
        self._pulumi(command, "--yes", "--skip-preview", "--suppress-outputs", *flags, shown=True)

    def unlock(self) -> None:
        """A Pulumi that was killed leaves its lock, and `pulumi cancel` does just this."""
        for lock in self.folder.glob("backend/.pulumi/locks/**/*.json*"):
            lock.unlink()

    def running_pulumi(self) -> list[int]:
        processes = psutil.process_iter(["cmdline"])
        return [process.pid for process in processes if str(self._project) in (process.info["cmdline"] or ())]

    def save_access(self) -> dict[str, object]:
        """Writes the files for `kubectl` and `ssh`, and returns the stack's outputs."""
        outputs = dict(json.loads(self._pulumi("stack", "output", "--json", "--show-secrets")))
        self._redactor.add_secret(outputs["sshPrivateKey"])
        for name in ("kubeconfig", "sshConfig", "sshPrivateKey", "knownHosts"):
            (self.folder / name).touch(0o600)
            (self.folder / name).write_text(outputs[name].replace(f"~/.ssh/keelyard/{self.name}/", ""))
        return outputs
