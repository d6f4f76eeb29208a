"""Keelyard's components. `Cluster` is the whole; the packages below hold its parts."""

from .cluster import Cluster
from .config import ConfigError, StackConfig, load, parse

__all__ = ["Cluster", "ConfigError", "StackConfig", "load", "parse"]
