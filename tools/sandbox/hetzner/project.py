"""The records of one Hetzner project."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from ipaddress import IPv4Network

from ..home import Home, Record
from ..plugins.plugin import Refused
from ..world import network


class Project:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.items: dict[str, Record] = record.setdefault("items", {})

    def all(self, kind: str, **fields: object) -> list[Record]:
        matching = (item for item in self.items.values() if item["kind"] == kind)
        return [item for item in matching if all(str(item.get(key)) == str(value) for key, value in fields.items())]

    def get(self, kind: str, identifier: object) -> Record:
        item = self.items.get(str(identifier), {})
        if item.get("kind") != kind:
            raise Refused(f"{kind} {identifier} not found (not_found)")
        return item

    def new_id(self) -> str:
        self.record["lastId"] = self.record.get("lastId", 1000) + 1
        return str(self.record["lastId"])

    def free_public_address(self) -> str:
        taken = {item.get(field) for item in self.items.values() for field in ("ipAddress", "ipv4", "ipv4Address")}
        free = [str(host) for host in IPv4Network(network.PUBLIC_RANGE).hosts() if str(host) not in taken]
        if not free:
            raise Refused("Primary IP limit exceeded (resource_limit_exceeded)")
        return free[int(self.record.get("lastId", 0)) % len(free)]

    def deprecation(self, name: str) -> Record | None:
        """Of an image or a server type, in the API's form."""
        found: Record | None = self.record.get("deprecations", {}).get(name)
        return found

    def is_retired(self, name: str) -> bool:
        found = self.deprecation(name)
        return found is not None and datetime.fromisoformat(found["unavailable_after"]) < datetime.now(UTC)

    def attachments(self) -> Iterator[tuple[Record, Record]]:
        """Each server and balancer on a private network, with its `subnetId` and `ip`."""
        for item in self.items.values():
            for attachment in [item] if item["kind"] == "LoadBalancerNetwork" else item.get("networks", []):
                yield item, attachment

    def parts(self, whole: Record) -> list[Record]:
        """What Hetzner deletes along with a balancer, a network or a server."""
        field = {"LoadBalancer": "loadBalancerId", "Network": "networkId", "Server": "serverId"}.get(whole["kind"])
        return [item for item in reversed(self.items.values()) if field and str(item.get(field)) == whole["id"]]

    def targets(self, balancer: Record) -> list[Record]:
        selectors = [
            target["labelSelector"] for target in self.all("LoadBalancerTarget", loadBalancerId=balancer["id"])
        ]
        return [server for server in self.all("Server") if any(selects(s, server.get("labels", {})) for s in selectors)]


def selects(selector: str, labels: Record) -> bool:
    """Knows the terms `key`, `!key`, `key=value`, `key==value` and `key!=value`."""

    def holds(term: str) -> bool:
        key, *comparison = re.split(r"(!=|==?)", term.strip(), maxsplit=1)
        if comparison:
            return (labels.get(key) == comparison[1]) != (comparison[0] == "!=")
        return (key.removeprefix("!") in labels) != key.startswith("!")

    return all(holds(term) for term in selector.split(",") if term)


def network_id(attachment: Record) -> str:
    return str(attachment["subnetId"].partition("-")[0])


def provide(home: Home, kind: str, name: str, **fields: object) -> None:
    """Adds what a stack file expects the project to hold already, such as a zone, or sets its fields."""
    with home.edit("hetzner") as record:
        project = Project(record)
        same = project.all(kind, name=name, **{key: fields[key] for key in fields.keys() & {"zone", "type"}})
        item: Record = same[0] if same else {"kind": kind, "id": project.new_id(), "name": name, "provided": True}
        if kind == "ZoneRrset":
            item["id"] = f"{fields['zone']}/{name}/{fields['type']}"
        item.update(fields)
        project.items[item["id"]] = item


def deprecate(home: Home, name: str, days_left: int) -> None:
    """Hetzner announces the end of an image or a server type three months ahead."""
    end = datetime.now(UTC) + timedelta(days=days_left)
    with home.edit("hetzner") as record:
        dates = {"announced": (end - timedelta(days=91)).isoformat(), "unavailable_after": end.isoformat()}
        record.setdefault("deprecations", {})[name] = dates
