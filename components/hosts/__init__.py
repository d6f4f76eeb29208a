"""Machines that already exist."""
