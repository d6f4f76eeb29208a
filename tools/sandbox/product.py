"""The sandbox reads stack files with the product's own code, wherever that is installed."""

import importlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from components import config, pins, requirements
    from components.config import mistakes, secrecy
else:
    config = importlib.import_module(f"{__package__.removesuffix('tools.sandbox')}components.config")
    pins = importlib.import_module(f"{__package__.removesuffix('tools.sandbox')}components.pins")
    requirements = importlib.import_module(f"{__package__.removesuffix('tools.sandbox')}components.requirements")
    mistakes = importlib.import_module(f"{config.__name__}.mistakes")
    secrecy = importlib.import_module(f"{config.__name__}.secrecy")

__all__ = ["command_line", "config", "mistakes", "pins", "requirements", "secrecy"]


def command_line() -> list[str]:
    """What runs the `keelyard` command."""
    package = config.__name__.removesuffix(".config")
    root = Path(str(config.__file__)).parents[config.__name__.count(".") + 1]
    return [sys.executable, "-c", f"import sys; sys.path[0] = {str(root)!r}; from {package}.cli import main; main()"]
