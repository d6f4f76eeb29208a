"""Machines that already exist."""

from .hosts import ExistingHosts

__all__ = ["ExistingHosts"]
