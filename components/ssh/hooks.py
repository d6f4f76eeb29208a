"""Has Pulumi run a Python function as part of creating or updating a resource. A preview runs none."""

from collections.abc import Awaitable, Callable, Sequence
from functools import cache, partial
from typing import NoReturn

import pulumi
from pulumi import Input, Resource, ResourceHook, ResourceHookArgs, ResourceHookBinding, ResourceOptions

from ..failure import Failure
from ..state.private import show_status
from .client import Say

Work = Callable[[Say], Awaitable[object]]


@cache
def _guards(stack: Resource | None) -> list[Work]:
    return []


@cache
def _dispatcher(stack: Resource | None) -> tuple[ResourceHook, dict[str, Work]]:
    """One hook for a whole run, as each costs a call to the engine."""
    by_name: dict[str, Work] = {}

    async def dispatch(resource: ResourceHookArgs) -> None:
        try:
            for work in (*_guards(stack), by_name[resource.name]):
                await work(partial(show_status, resource.urn))
        except Exception as error:
            # The engine takes an error with no text for a success (pulumi/pulumi: pkg/resource/deploy/source_eval.go).
            raise Failure(str(error) if isinstance(error, Failure) and str(error) else repr(error)) from error

    return ResourceHook("keelyard", dispatch), by_name


def before(name: str, work: Work, *, create: bool = True, update: bool = True) -> ResourceHookBinding:
    """For the resource of that name. There is no delete hook, as `pulumi destroy` would then need the program."""
    hook, by_name = _dispatcher(pulumi.runtime.get_root_resource())
    by_name[name] = work
    return ResourceHookBinding(before_create=[hook] if create else None, before_update=[hook] if update else None)


def before_any(guard: Work) -> None:
    """It runs before each step's own work."""
    _guards(pulumi.runtime.get_root_resource()).append(guard)


def task(name: str, mark: Input[str], work: Work, parent: Resource, after: Sequence[Resource]) -> pulumi.Stash:
    """Does the work at first, and whenever `mark` changes. The state keeps the mark, once the work has succeeded."""
    options = ResourceOptions(parent=parent, depends_on=list(after), hooks=before(name, work))
    return pulumi.Stash(name, input=mark, opts=options)


def stop_run(error: str) -> NoReturn:
    """From an `apply`. The program's end fails the hooks that are running, and Pulumi may then show only that."""
    pulumi.log.error(error)
    raise pulumi.RunError("Keelyard has stopped this run.")
