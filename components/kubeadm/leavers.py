"""Finds the nodes that have left the stack file and that Pulumi has yet to delete, and the way to them."""

from functools import cache

from ..engine.login import Login
from ..history import migrate
from ..live.access import Json
from .run import Run


def _login(alias: str, connection: Json) -> Login:
    jump = _login(f"{alias}-jump", connection["proxy"]) if connection.get("proxy") else None
    host, user, port = connection["host"], connection["user"], int(connection["port"])
    return Login(alias, host, connection["privateKey"], connection["hostKey"], user, port, jump)


@cache
def leaving(run: Run) -> dict[str, Login]:
    """Returns their logins by name. These come from their steps, as the saved `Access` forgets them as a run begins."""
    gone = sorted(run.edit.planned.departures.keys() - run.edit.node_records.keys())
    connections = {node: migrate.connection_of(run.saved, node) for node in gone}
    return {node: _login(node, connection) for node, connection in connections.items() if connection}


def leaving_control_planes(run: Run) -> list[Login]:
    def is_control_plane(node: str) -> bool:
        if node in run.last.nodes:
            return run.last.nodes[node].role == "control-plane"
        return run.saved.mark(f"{node}-copy-snapshots") is not None  # it came in a run that failed

    return [login for node, login in leaving(run).items() if is_control_plane(node)]
