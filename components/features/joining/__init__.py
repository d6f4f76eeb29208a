"""Stacks that join another stack's cluster."""
