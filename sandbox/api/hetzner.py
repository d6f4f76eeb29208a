"""The read-only corner of Hetzner's API: zones, certificates, types and prices."""

from urllib.parse import parse_qs, urlsplit

from ..hetzner import catalogue
from ..hetzner.project import Project
from ..home import Record
from ..internet.server import JsonHandler

TOKEN = "sandbox".ljust(64, "0")


def _prices(euros: float, locations: tuple[str, ...]) -> list[Record]:
    def price(net: float) -> Record:
        return {"net": f"{net:.4f}", "gross": f"{net * 1.19:.4f}"}

    return [{"location": name, "price_monthly": price(euros), "price_hourly": price(euros / 625)} for name in locations]


def _server_types(faults: Record) -> list[Record]:
    return [
        {
            "id": number,
            "name": name,
            "cores": kind.cores,
            "memory": kind.gigabytes,
            "prices": _prices(kind.euros * faults.get("priceFactor", 1), kind.locations),
            "locations": [
                {"id": 1, "name": place, "deprecation": None, "available": name not in faults.get("soldOut", [])}
                for place in kind.locations
            ],
        }
        for number, (name, kind) in enumerate(catalogue.SERVER_TYPES.items(), 1)
    ]


def _pricing(faults: Record) -> Record:
    everywhere = tuple(catalogue.ZONES)
    return {
        "currency": "EUR",
        "vat_rate": "19.00",
        "primary_ips": [{"type": "ipv4", "prices": _prices(catalogue.PRIMARY_IP_EUROS, everywhere)}],
        "server_types": [{key: kind[key] for key in ("id", "name", "prices")} for kind in _server_types(faults)],
        "load_balancer_types": [
            {"id": 1, "name": name, "prices": _prices(kind.euros, everywhere)}
            for name, kind in catalogue.BALANCER_TYPES.items()
        ],
    }


class HetznerApi(JsonHandler):
    def answer(self) -> tuple[int, Record]:
        url, home = urlsplit(self.path), self.server.home
        project, faults, name = Project(home.read("hetzner")), home.read("faults"), url.path.removeprefix("/v1/")
        if faults.get("apiDown"):
            return 503, {"error": {"code": "unavailable", "message": "service unavailable", "details": None}}
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return 401, {"error": {"code": "unauthorized", "message": "unable to authenticate", "details": None}}
        if name == "pricing":
            return 200, {"pricing": _pricing(faults)}
        lists = {
            "zones": [{"id": int(zone["id"]), "name": zone["name"], "mode": "primary"} for zone in project.all("Zone")],
            "certificates": [
                {"id": int(item["id"]), "name": item["name"], "domain_names": item["domainNames"]}
                for item in project.all("ManagedCertificate")
            ],
            "server_types": _server_types(faults),
        }
        if name not in lists:
            return 404, {"error": {"code": "not_found", "message": "not found", "details": None}}
        wanted = parse_qs(url.query).get("name")
        items = [item for item in lists[name] if not wanted or item["name"] in wanted]
        return 200, {name: items, "meta": {"pagination": {"page": 1, "per_page": 50, "next_page": None}}}
