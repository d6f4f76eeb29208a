"""Checks of an edit against the live cluster. Each looks only in a run that could do the harm that it prevents."""
