"""The one error that the sandbox's commands print without a traceback."""


class SandboxError(Exception):
    """Says what went wrong and what to do about it."""
