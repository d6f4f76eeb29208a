"""The stack file, as frozen models. Nothing here makes a resource."""

from . import nodes
from .errors import ConfigError, Problem
from .load import load, parse
from .nodes import Node, plan_nodes
from .stack import StackConfig

__all__ = ["ConfigError", "Node", "Problem", "StackConfig", "load", "nodes", "parse", "plan_nodes"]
