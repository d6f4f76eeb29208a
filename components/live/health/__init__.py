"""Finds what is wrong with a live cluster, and what fixes it. It serves `verify`, the preview and `keelyard`."""
