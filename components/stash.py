"""Values that live in the stack's state."""

from typing import Any

import pulumi
from google.protobuf.json_format import MessageToDict
from pulumi.runtime.proto import resource_pb2
from pulumi.runtime.settings import get_monitor
from pulumi.runtime.sync_await import _sync_await


def keep(name: str, value: Any, parent: pulumi.Resource, *, protect: bool = False) -> pulumi.Stash:
    """The stash's output stays what it was first given."""
    options = pulumi.ResourceOptions(parent=parent, ignore_changes=["input"], protect=protect)
    return pulumi.Stash(name, input=value, opts=options)


def keep_secret(name: str, value: Any, parent: pulumi.Resource, *, protect: bool = False) -> pulumi.Stash:
    return keep(name, pulumi.Output.secret(value), parent, protect=protect)


def wait_for(output: pulumi.Output[Any]) -> Any:
    """Blocks for a value that decides which resources there are, as Pulumi's own SDKs do for an invoke."""
    return _sync_await(output.future())  # type: ignore[no-untyped-call,unused-ignore]


def last_inputs(parent: pulumi.Resource) -> dict[str, Any]:
    """What the parent's own stashes were last given, by name, as the state had it when this run began.

    The engine's built-in function has no wrapper in Python. `invoke` would unpack every resource of the stack.
    """
    stack = f"{pulumi.get_organization()}/{pulumi.get_project()}/{pulumi.get_stack()}"
    prefix = f"{wait_for(parent.urn).rpartition('::')[0]}$pulumi:index:Stash::"
    request = resource_pb2.ResourceInvokeRequest(tok="pulumi:pulumi:readStackResourceOutputs")
    request.args.update({"stackName": stack})
    monitor: Any = get_monitor()
    resources = getattr(monitor.Invoke(request), "return")["outputs"]
    found = {urn.removeprefix(prefix): resources[urn]["outputs"] for urn in resources if urn.startswith(prefix)}
    return {name: MessageToDict(outputs)["input"] for name, outputs in found.items()}
