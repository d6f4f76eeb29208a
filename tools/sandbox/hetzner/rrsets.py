"""The API's actions on a set of DNS records."""

from ..home import Home, Record
from ..plugins import journal
from . import fabric
from .project import Project


def change(home: Home, identifier: str, action: str, body: Record) -> None:
    """Carries out an action. As at Hetzner, a set goes with its last record."""
    with home.edit("hetzner") as record:
        project = Project(record)
        rrset = project.get("ZoneRrset", identifier)
        if action == "remove_records":
            removed = {one["value"] for one in body["records"]}
            rrset["records"] = [one for one in rrset["records"] if one["value"] not in removed]
        else:
            field = {"change_ttl": "ttl", "set_records": "records"}[action]
            rrset[field] = body[field]
        if not rrset["records"]:
            del project.items[identifier]
        if home.has_nodes:
            fabric.converge(home, project, rrset)
        journal.note(home, {"operation": action, "type": "api", "name": identifier, "event": "done"})
