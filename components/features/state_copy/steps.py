"""Puts a copy of the state in the bucket, as a run's last step.

Pulumi has no step after its last write of the state, and a program can't read what the current run has saved. So the
copy is made of what the engine answered as each resource was registered.
"""

import datetime as dt
from typing import TYPE_CHECKING, Any

from pulumi import CustomResource, Output, Resource, ResourceTransformationArgs, log, runtime

from ...config import StackConfig
from ...digest import digest
from ...engine.private import Registrations, value_of, without_dependencies
from ...engine.site import Request
from ...engine.step import Call, Step
from ...failure import Failure
from ...history.saved import revealed
from ...kubeadm.run import Run
from ...live.membership.api import Json
from ...ssh.client import Say
from ...threads import in_thread
from . import resources, sealing

if TYPE_CHECKING:
    from .bucket import Bucket


class StateCopy:
    """Collects the cluster's resources. Make it before the first, and give the cluster `note` as a transformation."""

    def __init__(self) -> None:
        self.registrations = Registrations()
        self.declared: list[ResourceTransformationArgs] = []

    def note(self, args: ResourceTransformationArgs) -> None:
        self.declared.append(args)


def _bucket(config: StackConfig, *, hurried: bool = False) -> "Bucket":
    from .bucket import Bucket  # its S3 client is slow to import

    assert config.backup.s3
    return Bucket(config.backup.s3, hurried=hurried)


def warn_of_an_earlier_cluster(request: Request) -> None:
    """Looks for a copy when the stack has no history, as it may have lost it."""
    config = request.config
    uses_placeholders = runtime.is_dry_run() and config.origin.sources
    if not config.backup.password or not request.last.is_first_run or uses_placeholders:
        return
    try:
        copies = _bucket(config, hurried=runtime.is_dry_run()).copies(config.name)
    except Failure as failure:
        log.warn(f"backup.password: {failure} The run ends by saving a copy of the state there.")
        return
    if copies:
        name, saved = copies.popitem()
        log.warn(
            f"This run makes a new cluster, and backup.s3 has the state of an earlier {config.name}: {name}, saved "
            f"{saved:%Y-%m-%d %H:%M} UTC. To get that one back, don't go on: run `keelyard recover`."
        )


def all_resources(run: Run) -> list[Resource]:
    copy = run.parts.find(StateCopy)
    return [args.resource for args in copy.declared if isinstance(args.resource, CustomResource)] if copy else []


def _is_lost(config: StackConfig, name: str) -> bool:
    try:
        is_lost = name not in _bucket(config, hurried=True).copies(config.name)
    except Failure as failure:
        log.warn(f"The copy of the state could not be looked for. {failure}")
        return False
    if is_lost:
        log.warn(f"backup.s3 no longer has {name}, the copy of the state. `pulumi up` saves it again.")
    return is_lost


def _lasting_digest(resource: Json) -> str:
    """Leaves out the ignored inputs, as every run makes some of them afresh. A stash answers with what it has kept."""
    inputs = {key: value for key, value in resource["inputs"].items() if key not in resource["ignoreChanges"]}
    if resource["type"] == "pulumi:index:Stash":
        inputs = resource["outputs"].get("input")
    return digest([resource["urn"], resource["id"], resource["protect"], revealed(inputs)])


def copy_state(run: Run) -> Step | None:
    """Runs when a resource has come, gone or changed, the bucket or the password has, or the copy is gone."""
    config, s3 = run.config, run.config.backup.s3
    if not s3 or not config.backup.password:
        return None
    copy, password = run.parts[StateCopy], config.backup.password.get_secret_value()
    # A resource that is given its id is read, and not registered.
    urns = Output.all(*(args.resource.urn for args in copy.declared if args.opts.id is None))
    file = run.cluster_id.apply(lambda cluster_id: f"{config.name}-{cluster_id[:8]}.state")

    def summary(known: list[Any]) -> str:
        """Returns a digest, and a `+` for each time that the copy with that digest was lost."""
        digests = sorted(map(_lasting_digest, copy.registrations.of(set(known[0]))))
        now, saved = digest([[s3.endpoint, s3.bucket, password], digests]), run.saved.mark(f"{config.name}-copy-state")
        if not saved or not saved.startswith(now):
            return now
        return f"{saved}+" if _is_lost(config, known[1]) else saved

    async def work(say: Say) -> None:
        registered, name = copy.registrations.of(set(await value_of(urns))), await value_of(file)
        generations = await value_of(Output.all(*run.keys.generations))
        content = {
            "saved": dt.datetime.now(dt.UTC).isoformat(timespec="seconds"),
            "resources": resources.to_copy(registered, [kept["private"] for kept in generations]),
        }
        try:
            await in_thread(lambda: _bucket(config).put(name, sealing.seal(content, password)))
        except Failure as failure:
            raise Failure(f"The copy of the state was not saved. {failure} Then run pulumi up again.") from None

    inputs: Output[str] = Output.secret(Output.all(urns, file).apply(summary))
    return Step(
        "copy-state", Call(work, without_dependencies(inputs), once=True), parent=run.parent, needs_machines=False
    )
