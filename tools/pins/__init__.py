"""Compares the pins with what their owners publish. `bin/pins` runs it."""
