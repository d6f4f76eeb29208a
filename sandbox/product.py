"""The sandbox reads stack files with the product's own code, wherever that is installed."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from components import config
else:
    config = importlib.import_module(f"{__package__.removesuffix('sandbox')}components.config")

__all__ = ["config"]
