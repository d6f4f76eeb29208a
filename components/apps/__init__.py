"""The user's own manifests and charts."""

from .apps import Apps
from .files import Bundle, read
from .saved import has_had_apps

__all__ = ["Apps", "Bundle", "has_had_apps", "read"]
