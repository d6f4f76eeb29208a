"""The stack file, as frozen models. Nothing here makes a resource."""

from .errors import ConfigError, Problem
from .load import load, parse
from .nodes import Node, plan_nodes
from .stack import StackConfig

__all__ = ["ConfigError", "Node", "Problem", "StackConfig", "load", "parse", "plan_nodes"]
