"""Holds what is encrypted in a stack's config against what must be, and what may be.

Pulumi says only which top-level keys hold a secret somewhere (pulumi/pulumi: sdk/go/common/resource/config/map.go,
SecureKeys). The file tells which of their values it is. One that the file lacks, as from an ESC environment, may be it.
"""

import shlex
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from . import secrecy
from .block import fold
from .errors import Problem, command_path, without_value, written_path
from .secrecy import Path
from .source import PREFIX, StackFile


@dataclass(frozen=True)
class Encryption:
    settings: Mapping[str, Any]
    secure_blocks: Container[str]  # the top-level keys that hold a secret
    file: StackFile | None = None
    project: str = PREFIX

    def _is_encrypted(self, path: Path) -> bool | None:
        """Returns None if nothing tells."""
        if path[0] not in self.secure_blocks:
            return False
        if len(path) == 1:
            return True
        return self.file.is_encrypted(path) if self.file else None

    def _command(self, path: Path, *flags: str) -> str:
        prefix = "" if self.project == PREFIX else f"{PREFIX}:"
        other_file = ["--config-file", self.file.named_as] if self.file and self.file.named_as else []
        return shlex.join(["pulumi", "config", "set", *other_file, *flags, "--path", prefix + command_path(path)])

    def _exposed(self) -> Iterator[tuple[Path, Problem]]:
        for path, _ in secrecy.leaves(self.settings):
            is_encrypted = self._is_encrypted(path)
            if is_encrypted is False or secrecy.may_be_secret(path):
                continue
            if is_encrypted:
                found = "is a secret, but the state and previews would show it"
            else:
                found = f"may be the secret in {PREFIX}:{path[0]}, as it was not found in the stack file"
                found += ", and the state and previews would show it"
            remedy = f"If that is safe, put it in the file in plain text: run `{self._command(path)} VALUE`"
            yield path, Problem(written_path(path), f"{found}. {remedy}")

    def exposed_settings(self) -> list[Problem]:
        """Returns the secrets that would not stay so. They are refused before a check can quote one."""
        return [problem for path, problem in self._exposed() if secrecy.is_setting(path)]

    def exposed_elsewhere(self) -> list[Problem]:
        """Returns those under a key that no model has. Most are misspelt, which is said first."""
        return [problem for path, problem in self._exposed() if not secrecy.is_setting(path)]

    def plain_credentials(self) -> Iterator[Problem]:
        for path, value in secrecy.leaves(self.settings):
            if self._is_encrypted(path) is False and secrecy.is_credential(path, value):
                from_file = " <KEY_FILE" if secrecy.PRIVATE_KEY.search(str(value)) else ""
                yield plain_credential(written_path(path), self._command(path, "--secret") + from_file)

    def censored(self, problem: Problem) -> Problem:
        """Takes a secret out of a message. Pulumi would, but not once it is shortened or in another case."""
        for path, _ in secrecy.leaves(self.settings):
            if self._is_encrypted(path) is not False and fold(written_path(path)) == fold(problem.path):
                return Problem(problem.path, without_value(problem.message))
        return problem


def plain_credential(path: str, command: str) -> Problem:
    remedy = f"Run `{command}`. If the file was committed or shared, use a new one"
    return Problem(path, f"is a credential in plain text. {remedy}")
