"""Puts a copy of the state in the bucket, as a run's last step."""

from typing import TYPE_CHECKING

from pulumi import Resource, runtime

from ...config import StackConfig
from ...engine.site import Request
from ...engine.step import Step
from ...kubeadm.run import Run

if TYPE_CHECKING:
    from .copy import StateCopy


def state_copy(config: StackConfig) -> "StateCopy | None":
    if not config.backup.password:
        return None
    from .copy import StateCopy  # its S3 client is slow to import

    return StateCopy(config)


def _of(request: Request) -> "StateCopy | None":
    if not request.config.backup.password:
        return None
    from .copy import StateCopy

    return request.parts[StateCopy]


def warn_of_an_earlier_cluster(request: Request) -> None:
    uses_placeholders = runtime.is_dry_run() and request.config.origin.sources
    if (copy := _of(request)) and request.last.is_first_run and not uses_placeholders:
        copy.warn_of_an_earlier_cluster()


def all_resources(run: Run) -> list[Resource]:
    copy = _of(run)
    return copy.made() if copy else []


def copy_state(run: Run) -> Step | None:
    if not (copy := _of(run)):
        return None
    save = copy.save(run.cluster_id, run.keys.private_key, run.saved)
    return Step("copy-state", save, parent=run.parent)
