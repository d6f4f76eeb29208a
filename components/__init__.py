"""Keelyard's components. `Cluster` is the whole; the packages below hold its parts."""

from typing import TYPE_CHECKING

from .lazy import exports

__version__ = "0.3.0"  # the package's metadata is read from here too

if TYPE_CHECKING:
    from .cluster import Cluster
    from .config import ConfigError, StackConfig
    from .engine.stack_file import ClusterArgs, S3Args, load, parse

__all__ = ["Cluster", "ClusterArgs", "ConfigError", "S3Args", "StackConfig", "load", "parse"]
__getattr__ = exports(__name__, __all__, "engine.stack_file", "cluster")
