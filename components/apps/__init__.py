"""The user's own manifests and charts."""

from .apps import Apps
from .files import Bundle, read

__all__ = ["Apps", "Bundle", "read"]
