"""A corner of Hetzner's API: what a project holds, what is on offer, the prices, servers, and a few actions."""

import json
import math
import re
from urllib.parse import parse_qs, unquote, urlsplit

from ..errors import SandboxError
from ..hetzner import actions, catalogue, listings, orders, rrsets, servers
from ..hetzner.project import Project, selects
from ..home import Record
from ..internet.server import JsonHandler
from ..plugins.plugin import Refused

TOKEN = "sandbox".ljust(64, "0")
SECOND_TOKEN, READ_ONLY_TOKEN = "second".ljust(64, "0"), "readonly".ljust(64, "0")
_STATUSES = {"not_found": 404, "uniqueness_error": 409, "resource_unavailable": 412, "protected": 423}


def _prices(euros: float, locations: tuple[str, ...]) -> list[Record]:
    def price(net: float) -> Record:
        return {"net": f"{net:.4f}", "gross": f"{net * 1.19:.4f}"}

    return [{"location": name, "price_monthly": price(euros), "price_hourly": price(euros / 625)} for name in locations]


def _server_types(project: Project, faults: Record) -> list[Record]:
    return [
        {
            "id": catalogue.type_id(name),
            "name": name,
            "architecture": catalogue.architecture(name),
            "disk": catalogue.disk(name),
            "cores": kind.cores,
            "memory": kind.gigabytes,
            "prices": _prices(kind.euros * faults.get("priceFactor", 1), kind.locations),
            "locations": [
                {
                    "id": 1,
                    "name": place,
                    "deprecation": project.deprecation(name),
                    "recommended": False,
                    "available": not catalogue.is_among(faults.get("soldOut", ()), name, place),
                }
                for place in kind.locations
            ],
        }
        for name, kind in catalogue.SERVER_TYPES.items()
    ]


def _images(project: Project) -> list[Record]:
    systems = [
        {"id": catalogue.image_id(name, chip), "name": name, "type": "system", "deprecation": project.deprecation(name)}
        | {"architecture": chip, "disk_size": 5}
        for name in catalogue.IMAGES
        for chip in ("x86", "arm")
    ]
    snapshots = [
        {"id": int(item["id"]), "name": None, "type": "snapshot", "deprecation": None}
        | {"architecture": item["architecture"], "disk_size": item.get("diskSize", 20)}
        for item in project.all("Snapshot")
    ]
    return [{"status": "available", **image} for image in systems + snapshots]


def _pricing(project: Project, faults: Record) -> Record:
    everywhere = tuple(catalogue.ZONES)
    return {
        "currency": "EUR",
        "vat_rate": "19.00",
        "primary_ips": [{"type": "ipv4", "prices": _prices(catalogue.PRIMARY_IP_EUROS, everywhere)}],
        "floating_ips": [{"type": "ipv4", "prices": _prices(catalogue.FLOATING_IP_EUROS, everywhere)}],
        "volume": {"price_per_gb_month": {"net": str(catalogue.VOLUME_EUROS)}},
        "server_types": [
            {key: kind[key] for key in ("id", "name", "prices")} for kind in _server_types(project, faults)
        ],
        "load_balancer_types": [
            {"id": 1, "name": name, "prices": _prices(kind.euros, everywhere)}
            for name, kind in catalogue.BALANCER_TYPES.items()
        ],
    }


def _error(status: int, code: str, message: str) -> tuple[int, Record]:
    return status, {"error": {"code": code, "message": message, "details": None}}


def _refusal(refusal: Refused) -> tuple[int, Record]:
    """A reason ends with the API's code in brackets, where that is known."""
    coded = re.fullmatch(r"(.*) \((\w+)\)", refusal.args[0], re.DOTALL)
    message, code = coded.groups() if coded else (refusal.args[0], "invalid_input")
    return _error(_STATUSES.get(code, 422), code, message)


def _page(name: str, items: list[Record], query: dict[str, list[str]]) -> Record:
    for field in query.keys() & {"name", "type", "architecture"}:
        items = [item for item in items if item.get(field) in query[field]]
    items = [item for item in items if selects(query.get("label_selector", [""])[0], item.get("labels", {}))]
    if name == "images" and query.get("include_deprecated") != ["true"]:
        items = [item for item in items if not item["deprecation"]]
    page = int(query.get("page", [1])[0])
    size = min(int(query.get("per_page", [25])[0]), 100 if name == "rrsets" else 50)
    last = max(math.ceil(len(items) / size), 1)
    pagination = {
        "page": page,
        "per_page": size,
        "previous_page": page - 1 or None,
        "next_page": page + 1 if page < last else None,
        "last_page": last,
        "total_entries": len(items),
    }
    return {name: items[(page - 1) * size : page * size], "meta": {"pagination": pagination}}


class HetznerApi(JsonHandler):
    def do_DELETE(self) -> None:
        self.do_GET()

    def answer(self) -> tuple[int, Record]:
        url, home = urlsplit(self.path), self.server.home
        project, faults, query = Project(home.read("hetzner")), home.read("faults"), parse_qs(url.query)
        if faults.get("apiDown"):
            return _error(503, "unavailable", "service unavailable")
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in (TOKEN, SECOND_TOKEN, READ_ONLY_TOKEN) or token in faults.get("revoked", ()):
            return _error(401, "unauthorized", "unable to authenticate")
        if self.command != "GET" and token == READ_ONLY_TOKEN:
            return _error(403, "token_readonly", "the token is only allowed to perform GET requests")
        if call := re.fullmatch(r"/v1/(\w+/\d+)/actions/(\w+)|/v1/actions/(\d+)", url.path):
            try:
                number = call[3] or actions.begin(home, call[1], call[2], json.loads(self.body or "{}"))
            except Refused as refusal:
                return _error(422, *refusal.args[0].removesuffix(")").rpartition(" (")[::-2])
            return 200, {"action": actions.report(home, number)}
        if call := re.fullmatch(r"/v1/zones/([^/]+)/rrsets/([^/]+/\w+)(?:/actions/(\w+))?", unquote(url.path)):
            return self._rrset(project, *call.groups())
        if self.command != "GET":
            try:
                return self._change_server(url.path, json.loads(self.body or "{}"))
            except json.JSONDecodeError:
                return _error(400, "json_error", "invalid JSON")
            except Refused as refusal:
                return _refusal(refusal)
            except SandboxError as error:
                return _error(500, "server_error", str(error))
        lists = {
            **self._lists(project),
            "server_types": _server_types(project, faults),
            "images": _images(project),
        }
        match url.path.removeprefix("/v1/").split("/"):
            case ["pricing"]:
                return 200, {"pricing": _pricing(project, faults)}
            case ["actions"]:
                known = [number for number in query.get("id", ()) if number in project.record.get("actions", {})]
                return 200, _page("actions", [actions.report(home, number) for number in known], query)
            case [name] if name in lists:
                return 200, _page(name, lists[name], query)
            case [name, identifier] if found := [i for i in lists.get(name, []) if str(i["id"]) == identifier]:
                return 200, {name.removesuffix("s"): found[0]}
            case ["zones", key, "rrsets"] if found := [z for z in lists["zones"] if key in (str(z["id"]), z["name"])]:
                if found[0]["mode"] != "primary":
                    return _error(422, "incorrect_zone_mode", "not supported for this zone's mode")
                return 200, _page("rrsets", listings.rrsets(project, found[0]), query)
        return _error(404, "not_found", "not found")

    def _lists(self, project: Project) -> dict[str, list[Record]]:
        return listings.of(project, lambda server: servers.status(self.server.home, server))

    def _listed_server(self, identifier: str) -> Record:
        project = Project(self.server.home.read("hetzner"))
        project.get("Server", identifier)
        return next(server for server in self._lists(project)["servers"] if str(server["id"]) == identifier)

    def _change_server(self, path: str, body: Record) -> tuple[int, Record]:
        home = self.server.home
        match self.command, path.removeprefix("/v1/").split("/"):
            case "POST", ["servers"]:
                server = orders.create(home, body)
                names = ["create_server", *["start_server"] * server["startAfterCreate"]]
                first, *others = (actions.announce(home, f"servers/{server['id']}", name) for name in names)
                listed = self._listed_server(server["id"])
                return 201, {"server": listed, "action": first, "next_actions": others, "root_password": None}
            case "PUT", ["servers", identifier]:
                orders.update(home, identifier, body)
                return 200, {"server": self._listed_server(identifier)}
            case "DELETE", ["servers", identifier]:
                orders.delete(home, identifier)
                return 200, {"action": actions.announce(home, f"servers/{identifier}", "delete_server")}
        return _error(404, "not_found", "not found")

    def _rrset(self, project: Project, zone: str, identifier: str, action: str | None) -> tuple[int, Record]:
        found = [rrset for one in project.all("Zone", name=zone) for rrset in listings.rrsets(project, one)]
        rrset = next((rrset for rrset in found if rrset["id"] == identifier), None)
        if not rrset:
            return _error(404, "not_found", "rrset not found")
        if not action:
            return 200, {"rrset": rrset}
        if rrset["protection"]["change"]:
            return _error(423, "protected", "the rrset is protected")
        rrsets.change(self.server.home, f"{zone}/{identifier}", action, json.loads(self.body))
        return 201, {"action": {"id": 0, "command": action, "status": "running", "error": None}}
