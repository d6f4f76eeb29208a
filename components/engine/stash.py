"""Values that live in the stack's state."""

from typing import Any

import pulumi


def keep(name: str, value: Any, parent: pulumi.Resource, *, protect: bool = False) -> pulumi.Stash:
    """Saves a value once. The stash's output stays what it was first given."""
    options = pulumi.ResourceOptions(parent=parent, ignore_changes=["input"], protect=protect)
    return pulumi.Stash(name, input=value, opts=options)


def keep_secret(name: str, value: Any, parent: pulumi.Resource, *, protect: bool = False) -> pulumi.Stash:
    return keep(name, pulumi.Output.secret(value), parent, protect=protect)
