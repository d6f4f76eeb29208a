"""Measurements on real clusters in the sandbox. docs/performance.md has the method and the figures."""
