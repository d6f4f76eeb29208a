"""Every use of what Pulumi's SDK doesn't promise to keep. tests/recorded/test_private_api.py holds it to each."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import pulumi
from google.protobuf.json_format import MessageToDict
from pulumi.runtime import resource as registration
from pulumi.runtime.config import CONFIG, get_config_env, get_config_secret_keys_env, is_config_secret
from pulumi.runtime.proto import engine_pb2, resource_pb2, source_pb2
from pulumi.runtime.settings import get_engine, get_monitor
from pulumi.runtime.sync_await import _sync_await

from ..failure import Failure

_T = TypeVar("_T")


def whole_config() -> dict[str, str]:
    """`pulumi.Config` can't list its keys, so it would hide a misspelt one."""
    return {**get_config_env(), **CONFIG.get()}


def is_secure(key: str) -> bool:
    return key in get_config_secret_keys_env() or is_config_secret(key)


class SavedResources(Mapping[str, dict[str, Any]]):
    """The outputs of each resource by its URN, as this run found them. Each is unpacked only when it is asked for.

    The engine's built-in function has no wrapper in Python, and `invoke` would unpack every resource.
    """

    def __init__(self) -> None:
        request = resource_pb2.ResourceInvokeRequest(tok="pulumi:pulumi:readStackResourceOutputs")
        request.args.update({"stackName": f"{pulumi.get_organization()}/{pulumi.get_project()}/{pulumi.get_stack()}"})
        monitor: Any = get_monitor()
        self._packed = getattr(monitor.Invoke(request), "return")["outputs"]

    def __getitem__(self, urn: str) -> dict[str, Any]:
        return MessageToDict(self._packed[urn]["outputs"])

    def __iter__(self) -> Iterator[str]:
        yield from self._packed

    def __len__(self) -> int:
        return len(self._packed)


def _plugin(request: Any) -> dict[str, Any]:
    """What the engine adds to a provider's inputs, so that a state alone can find the plugin."""
    if not request.type.startswith("pulumi:providers:") or not request.version:
        return {}
    url = request.pluginDownloadURL
    return {"version": request.version, "__internal": {"pluginDownloadURL": url} if url else {}}


def _as_exported(request: Any, response: Any) -> dict[str, Any]:
    trigger = MessageToDict(request.replacement_trigger) if request.HasField("replacement_trigger") else None
    return {
        "urn": response.urn,
        "id": response.id,
        **{key: getattr(request, key) for key in ("type", "custom", "parent", "provider", "protect", "deletedWith")},
        "retainOnDelete": request.retainOnDelete,
        **{key: list(getattr(request, key)) for key in ("dependencies", "ignoreChanges", "additionalSecretOutputs")},
        "propertyDependencies": {key: list(named.urns) for key, named in request.propertyDependencies.items()},
        "replacementTrigger": trigger,
        "inputs": MessageToDict(request.object) | _plugin(request),
        "outputs": MessageToDict(response.object),
    }


def registrations() -> Callable[[], list[dict[str, Any]]]:
    """The function returns the resources that the engine has registered since, each after those that it depends on."""
    monitor: Any = get_monitor()
    usual, answered = monitor.RegisterResource, []

    def register(request: Any) -> Any:
        answered.append((request, response := usual(request)))
        return response

    monitor.RegisterResource = register
    return lambda: [_as_exported(*pair) for pair in answered]


def use_config(values: dict[str, str]) -> None:
    """For a process that Pulumi did not start."""
    CONFIG.set(values)


def wait_for(output: pulumi.Output[Any]) -> Any:
    """Blocks for a value that decides which resources there are, as Pulumi's own SDKs do for an invoke."""
    return _sync_await(output.future())  # type: ignore[no-untyped-call,unused-ignore]


def run_now(work: Awaitable[_T]) -> _T:
    """As `wait_for`, for a result that is no Output."""
    result: _T = _sync_await(work)  # type: ignore[no-untyped-call,unused-ignore]
    return result


def show_status(urn: str, text: str) -> None:
    """Beside a resource that is being made. `pulumi.log` would wait for its URN, which it gets only afterwards."""
    engine: Any = get_engine()
    engine.Log(engine_pb2.LogRequest(severity=engine_pb2.INFO, message=text, urn=urn, ephemeral=True))


def without_dependencies(output: pulumi.Output[_T]) -> pulumi.Output[_T]:
    """For an input of a step that follows its sources anyway. The state would list each of them twice more."""
    value: Any = output.future(with_unknowns=True)
    return pulumi.Output(set(), value, output.is_known(), output.is_secret())


@contextmanager
def no_stack_traces() -> Iterator[None]:
    """Keeps out of the state the Python stack that declared each resource, which is some 3 KB for each."""
    if not hasattr(registration, "_get_stack_trace"):  # this only saves space, so an SDK without it stops nothing
        yield
        return
    usual, registration._get_stack_trace = registration._get_stack_trace, source_pb2.StackTrace
    try:
        yield
    finally:
        registration._get_stack_trace = usual


async def value_of(output: pulumi.Output[_T]) -> _T:
    """For a hook. It runs only in `up`, and after all that its resource depends on, so the value is known."""
    if (found := await output.future()) is None:
        raise Failure("It needs a resource that this run has not made. Run pulumi up again, without --target.")
    return found


def unpack(output: pulumi.Output[Any]) -> tuple[Any, bool, bool, list[pulumi.Resource]]:
    """Blocks for its value, whether it is known, whether it is secret, and the resources that it comes from."""
    parts = asyncio.gather(output.future(), output.is_known(), output.is_secret(), output.resources())
    value, is_known, is_secret, sources = _sync_await(parts)  # type: ignore[no-untyped-call,unused-ignore]
    return value, is_known, is_secret, list(sources)
