"""Replaces the keys of the stack and of its cluster, in three phases: trust both, switch, drop the old."""
