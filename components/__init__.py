"""Keelyard's components. `Cluster` is the whole; the packages below hold its parts."""

import atexit
import gc
from typing import TYPE_CHECKING

from .lazy import exports

__version__ = "0.3.0"  # the package's metadata is read from here too

# Nearly all that a Pulumi program makes lasts until it ends. Sweeping less saves each run about 0.3 s.
gc.set_threshold(200_000)
atexit.register(gc.freeze)

if TYPE_CHECKING:
    from .args import ClusterArgs, S3Args
    from .cluster import Cluster
    from .config import ConfigError, StackConfig
    from .config.load import load, parse

__all__ = ["Cluster", "ClusterArgs", "ConfigError", "S3Args", "StackConfig", "load", "parse"]
__getattr__ = exports(__name__, __all__, "config", "args", "cluster")
