"""The API's actions that no provider is asked for. Each takes a second, during which its resource takes no other."""

import time
from collections.abc import Callable

from ..home import Home, Record
from ..plugins import journal
from ..plugins.plugin import Refused
from . import catalogue, fabric, refusals, servers
from .project import Project

_KINDS = {"servers": "Server", "floating_ips": "FloatingIp", "networks": "Network"}
_SECONDS = 1


def _change_type(home: Home, project: Project, server: Record, body: Record) -> Record:
    old, new = server["serverType"], body["server_type"]
    if not servers.is_off(home, server["name"]):
        raise Refused("the action requires a stopped server (server_not_stopped)")
    fits = new in catalogue.SERVER_TYPES and catalogue.architecture(new) == catalogue.architecture(old)
    if not fits or catalogue.disk(new) < catalogue.disk(old) or project.is_retired(new):
        raise Refused("the server type does not fit for the given server (invalid_server_type)")
    for reason in refusals.out_of_stock(home.read("faults"), new, server["location"]):
        raise Refused(reason)
    server["serverType"] = new
    return _power_on(home, project, server, body)


def _power_on(home: Home, project: Project, server: Record, body: Record) -> Record:
    servers.start(home, server)
    return server


def _assign(home: Home, project: Project, address: Record, body: Record) -> Record:
    if address.get("serverId"):  # the API's schema lists this error, though its text says that it can be moved
        raise Refused("the Floating IP is already assigned (floating_ip_assigned)")
    address["serverId"] = project.get("Server", body["server"])["id"]
    return address


def _unassign(home: Home, project: Project, address: Record, body: Record) -> Record:
    address.pop("serverId", None)
    return address


def _add_route(home: Home, project: Project, network: Record, body: Record) -> Record:
    route = {
        "kind": "NetworkRoute",
        "id": f"{network['id']}-{body['destination']}",
        "networkId": int(network["id"]),
        **body,
    }
    if reason := next(refusals.against_saving(project, route, new=True), None):
        raise Refused(reason)
    project.items[route["id"]] = route
    return route


def _delete_route(home: Home, project: Project, network: Record, body: Record) -> Record:
    for route in project.all("NetworkRoute", networkId=network["id"], **body):
        return project.items.pop(route["id"])
    raise Refused("route not found (not_found)")


_ACTIONS: dict[str, Callable[[Home, Project, Record, Record], Record]] = {
    "change_type": _change_type,
    "poweron": _power_on,
    "assign": _assign,
    "unassign": _unassign,
    "add_route": _add_route,
    "delete_route": _delete_route,
}


def begin(home: Home, path: str, name: str, body: Record) -> str:
    """`path` is as in `servers/7`. It returns the action's id."""
    with home.edit("hetzner") as record:
        project, running = Project(record), record.setdefault("actions", {})
        item = project.get(_KINDS[path.partition("/")[0]], path.partition("/")[2])
        if any(one["path"] == path and one["ends"] > time.time() for one in running.values()):
            raise Refused(f"another action is running ({'conflict' if item['kind'] == 'Network' else 'locked'})")
        changed = _ACTIONS[name](home, project, item, body)
        if home.has_nodes:
            fabric.converge(home, project, changed)
        journal.note(home, {"operation": name, "type": "api", "name": item["name"], "event": "done"})
        return _start(running, path, name)


def _start(running: Record, path: str, name: str) -> str:
    running[number := str(len(running) + 1)] = {"path": path, "command": name, "ends": time.time() + _SECONDS}
    return number


def announce(home: Home, path: str, name: str) -> Record:
    """Returns a running action for work that was done elsewhere."""
    with home.edit("hetzner") as record:
        number = _start(record.setdefault("actions", {}), path, name)
    return report(home, number)


def report(home: Home, number: str) -> Record:
    action = home.read("hetzner")["actions"][number]
    status = "running" if action["ends"] > time.time() else "success"
    progress = 100 if status == "success" else 0
    return {"id": int(number), "command": action["command"], "status": status, "progress": progress, "error": None}
