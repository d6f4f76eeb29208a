"""A cluster's settings, for a program that takes some of them from other resources."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pulumi import Input
from pydantic.alias_generators import to_camel

from ..config import StackConfig
from .stack_file import load_with


@dataclass(frozen=True, kw_only=True)
class S3Args:
    """Where etcd's snapshots go: the keys of `backup.s3`."""

    endpoint: Input[str]
    bucket: Input[str]
    access_key: Input[str]
    secret_key: Input[str]
    region: Input[str] | None = None
    ca_certificate: Input[str] | None = None


@dataclass(frozen=True, kw_only=True)
class ClusterArgs:
    settings: Mapping[str, Any] | None = None
    """Keyed as in a stack file, without `keelyard:`. Any value may be an Output. By default, the stack file's."""
    backup_s3: S3Args | None = None
    """In place of `backup.s3`."""
    backup_password: Input[str] | None = None
    """In place of `backup.password`, which a bucket needs."""
    ssh_private_key: Input[str] | None = None
    """In place of `ssh.privateKey`."""
    ssh_authorized_keys: Input[Sequence[Input[str]]] | None = None
    """In place of `ssh.authorizedKeys`."""

    def config(self) -> StackConfig:
        """The checked settings. It waits for their Outputs."""
        s3 = self.backup_s3 and {
            to_camel(key): value for key, value in vars(self.backup_s3).items() if value is not None
        }
        given = {
            ("backup", "s3"): s3,
            ("backup", "password"): self.backup_password,
            ("ssh", "privateKey"): self.ssh_private_key,
            ("ssh", "authorizedKeys"): self.ssh_authorized_keys,
        }
        return load_with(self.settings, {path: value for path, value in given.items() if value is not None})
