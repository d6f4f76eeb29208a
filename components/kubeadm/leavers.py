"""Finds the way to machines that have left the stack file, and that Pulumi has yet to delete."""

from typing import Any

from ..health.access import revealed
from ..ssh.login import Login
from .context import Context


def _login(alias: str, connection: dict[str, Any]) -> Login:
    jump = _login(f"{alias}-jump", connection["proxy"]) if connection.get("proxy") else None
    host, user, port = connection["host"], connection["user"], int(connection["port"])
    return Login(alias, host, connection["privateKey"], connection["hostKey"], user, port, jump)


def saved_login(context: Context, node: str) -> Login:
    """Returns the login that one of `context.leaving` had. The stash of logins forgets it as the run begins."""
    saved = context.history.state.of_type("command:remote:Command", [f"{node}-upgrade-node", f"{node}-roll"])
    _, outputs = next(saved)
    return _login(node, revealed(outputs["connection"]))


def leaving_control_planes(context: Context) -> list[Login]:
    history = context.history

    def is_control_plane(node: str) -> bool:
        if node in history.nodes:
            return bool(history.nodes[node]["role"] == "control-plane")
        return history.state.mark(f"{node}-copy-snapshots") is not None  # it came in a run that failed

    return [saved_login(context, node) for node in context.leaving if is_control_plane(node)]
