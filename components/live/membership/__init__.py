"""Decides who is in the live cluster, and who may leave it: `observe`, then `plan`, then `apply`."""
