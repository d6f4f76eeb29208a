"""The last step of a run, which puts the copy in the bucket."""

import asyncio
import datetime as dt
from typing import Any

from pulumi import CustomResource, Output, Resource, ResourceTransformationArgs, log, runtime

from ...config import StackConfig
from ...digest import digest
from ...engine.private import registrations, value_of, without_dependencies
from ...engine.step import Call
from ...failure import Failure
from ...history.saved import Saved, revealed
from ...live.access import Json
from ...ssh.client import Say
from . import resources, sealing
from .bucket import Bucket


class StateCopy:
    """Make it before the cluster's first resource, and give `note` to the cluster as a transformation.

    Pulumi has no step after its last write of the state, and a program can't read what the current run has saved. So
    the copy is made of what the engine answered as each resource was registered.
    """

    def __init__(self, config: StackConfig) -> None:
        assert config.backup.s3 and config.backup.password
        self._name, self._s3, self._password = config.name, config.backup.s3, config.backup.password.get_secret_value()
        self._registered = registrations()
        self._resources: list[Resource] = []

    def note(self, declared: ResourceTransformationArgs) -> None:
        self._resources.append(declared.resource)

    def made(self) -> list[Resource]:
        return [one for one in self._resources if isinstance(one, CustomResource)]

    def warn_of_an_earlier_cluster(self) -> None:
        """For a stack without a history, which may be one that has lost it."""
        try:
            copies = Bucket(self._s3, hurried=runtime.is_dry_run()).copies(self._name)
        except Failure as failure:
            log.warn(f"backup.password: {failure} The run ends by saving a copy of the state there.")
            return
        for name, saved in list(copies.items())[-1:]:
            log.warn(
                f"This run makes a new cluster, and backup.s3 has the state of an earlier {self._name}: {name}, saved "
                f"{saved:%Y-%m-%d %H:%M} UTC. To get that one back, don't go on: run `keelyard recover`."
            )

    def _is_lost(self, copy: str) -> bool:
        try:
            is_lost = copy not in Bucket(self._s3, hurried=True).copies(self._name)
        except Failure as failure:
            log.warn(f"The copy of the state could not be looked for. {failure}")
            return False
        if is_lost:
            log.warn(f"backup.s3 no longer has {copy}, the copy of the state. `pulumi up` saves it again.")
        return is_lost

    def save(self, cluster_id: Output[str], own_key: Output[str], state: Saved) -> Call:
        """It runs when a resource has come, gone or changed, the bucket or the password has, or the copy is gone."""
        step, file = f"{self._name}-copy-state", cluster_id.apply(lambda known: f"{self._name}-{known[:8]}.state")
        urns = Output.all(*(resource.urn for resource in self._resources))

        def own(urns: list[str]) -> list[Json]:
            wanted = set(urns)
            return [resource for resource in self._registered() if resource["urn"] in wanted]

        def summary(known: list[Any]) -> str:
            """A digest, and a `+` for each time that the copy with that digest was lost."""
            place, saved = [self._s3.endpoint, self._s3.bucket, self._password], str(state.mark(step))
            now = digest([place, sorted(map(_lasting, own(known[0])))])
            return saved + "+" * self._is_lost(known[1]) if saved.startswith(now) else now

        async def work(say: Say) -> None:
            copy = {
                "saved": dt.datetime.now(dt.UTC).isoformat(timespec="seconds"),
                "resources": resources.to_copy(own(await value_of(urns)), await value_of(own_key)),
            }
            name = await value_of(file)
            try:
                await asyncio.to_thread(lambda: Bucket(self._s3).put(name, sealing.seal(copy, self._password)))
            except Failure as failure:
                raise Failure(f"The copy of the state was not saved. {failure} Then run pulumi up again.") from None

        mark: Output[str] = Output.secret(Output.all(urns, file).apply(summary))
        return Call(work, without_dependencies(mark))


def _lasting(resource: Json) -> str:
    """Without the ignored inputs, as some are made afresh by every run."""
    inputs = {key: value for key, value in resource["inputs"].items() if key not in resource["ignoreChanges"]}
    return digest([resource["urn"], resource["id"], resource["protect"], revealed(inputs)])
