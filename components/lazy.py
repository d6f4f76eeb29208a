"""Pulumi's and the clouds' SDKs are slow to import. A site's settings and the `keelyard` command need none of them."""

from collections.abc import Callable, Container
from importlib import import_module
from typing import Any


def exports(package: str, names: Container[str], *modules: str) -> Callable[[str], Any]:
    """A package's `__getattr__`, which imports its modules when one of the names is first asked for."""

    def find(name: str) -> Any:
        if name not in names:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        imported = (import_module(f"{package}.{module}") for module in modules)
        return next(getattr(module, name) for module in imported if hasattr(module, name))

    return find
