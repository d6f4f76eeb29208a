"""The stack file, as frozen models, and its checks. Nothing here makes a resource."""

from .errors import ConfigError, Problem
from .nodes import Node, plan_nodes
from .parsing import parse
from .stack import StackConfig

__all__ = ["ConfigError", "Node", "Problem", "StackConfig", "parse", "plan_nodes"]
