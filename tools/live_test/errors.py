"""The ways in which a run ends early. Each is shown as a plain message."""


class Refused(Exception):
    """Nothing has been made, and nothing will be."""


class Failed(Exception):
    """A step went wrong. `output` is what the failing program printed."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


class Interrupted(Exception):
    """A signal asked the run to stop."""
