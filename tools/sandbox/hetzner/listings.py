"""A project's records in the API's own form, with the fields that Keelyard or a search for leftovers reads.

A field whose removal Hetzner has announced is gone here already.
"""

from collections.abc import Callable

from ..home import Record
from ..world import network as cables
from . import catalogue
from .project import Project, network_id

_NAMESERVERS = ["hydrogen.ns.hetzner.com.", "oxygen.ns.hetzner.com.", "helium.ns.hetzner.de."]


def _image(image: str, chip: str) -> Record:
    if image in catalogue.IMAGES:
        return {"id": catalogue.image_id(image, chip), "name": image, "type": "system", "architecture": chip}
    return {"id": int(image), "name": None, "type": "snapshot", "architecture": chip}


def _public_card(project: Project, address: str) -> Record:
    """An address that came with its server has no record here, and so no id."""
    identifier = next((int(found["id"]) for found in project.all("PrimaryIp", ipAddress=address)), 0)
    return {"id": identifier, "ip": address, "blocked": False, "dns_ptr": ""}


def _private_card(card: Record) -> Record:
    mac = cables.mac("86:00", card["ip"])
    return {"network": int(network_id(card)), "ip": card["ip"], "alias_ips": [], "mac_address": mac}


def _server(project: Project, server: Record) -> Record:
    kind, chip = server["serverType"], catalogue.architecture(server["serverType"])
    return {
        "created": project.record.get("created", {}).get(server["id"]),
        "image": _image(server["image"], chip),
        "location": {"name": server["location"], "network_zone": catalogue.ZONES[server["location"]]},
        "server_type": {"id": catalogue.type_id(kind), "name": kind, "architecture": chip},
        "primary_disk_size": catalogue.disk(server["serverType"]),
        "public_net": {
            "ipv4": _public_card(project, server["ipv4Address"]) if server["ipv4Address"] else None,
            "ipv6": None,
            "floating_ips": [int(address["id"]) for address in project.all("FloatingIp", serverId=server["id"])],
        },
        "private_net": [_private_card(card) for card in server.get("networks", [])],
    }


def _primary_ip(project: Project, address: Record) -> Record:
    holders = project.all("Server", ipv4Address=address["ipAddress"])
    return {
        "ip": address["ipAddress"],
        "type": address["type"],
        "location": {"name": address["location"]},
        "assignee_id": int(holders[0]["id"]) if holders else None,
    }


def _floating_ip(project: Project, address: Record) -> Record:
    return {"ip": address["ipAddress"], "server": int(address.get("serverId", 0)) or None}


def _volume(project: Project, volume: Record) -> Record:
    attachments = project.all("VolumeAttachment", volumeId=volume["id"])
    assignee = {"type": "server", "id": int(attachments[0]["serverId"])} if attachments else None
    return {"size": volume["size"], "location": {"name": volume["location"]}, "assignee": assignee}


def _balancer(project: Project, balancer: Record) -> Record:
    attachments = project.all("LoadBalancerNetwork", loadBalancerId=balancer["id"])
    public = all(attachment.get("enablePublicInterface", True) for attachment in attachments)
    return {
        "public_net": {"enabled": public, "ipv4": {"ip": balancer["ipv4"]}},
        "private_net": [{"network": int(network_id(card)), "ip": card["ip"]} for card in attachments],
        "services": [
            {
                "protocol": service["protocol"],
                "listen_port": service["listenPort"],
                "destination_port": service["destinationPort"],
            }
            for service in project.all("LoadBalancerService", loadBalancerId=balancer["id"])
        ],
    }


def _network(project: Project, network: Record) -> Record:
    subnets, routes = (project.all(kind, networkId=network["id"]) for kind in ("NetworkSubnet", "NetworkRoute"))
    return {
        "ip_range": network["ipRange"],
        "subnets": [{"ip_range": subnet["ipRange"]} for subnet in subnets],
        "routes": [{"destination": route["destination"], "gateway": route["gateway"]} for route in routes],
    }


def _zone(project: Project, zone: Record) -> Record:
    status = zone.get("delegation", "valid")
    servers = {
        "assigned": _NAMESERVERS,
        "delegated": {"valid": _NAMESERVERS, "invalid": ["ns1.registrar.example."]}.get(status, []),
        "delegation_status": status,
    }
    return {"mode": zone.get("mode", "primary"), "authoritative_nameservers": servers}


_LISTS = {
    "servers": ("Server", _server),
    "primary_ips": ("PrimaryIp", _primary_ip),
    "floating_ips": ("FloatingIp", _floating_ip),
    "volumes": ("Volume", _volume),
    "load_balancers": ("LoadBalancer", _balancer),
    "networks": ("Network", _network),
    "zones": ("Zone", _zone),
    "certificates": ("ManagedCertificate", lambda project, item: {"domain_names": item["domainNames"]}),
    "ssh_keys": ("SshKey", lambda project, item: {"public_key": item["publicKey"]}),
    "placement_groups": ("PlacementGroup", lambda project, item: {"type": item["type"]}),
    "firewalls": ("Firewall", lambda project, item: {}),
}


def of(project: Project, status: Callable[[Record], str]) -> dict[str, list[Record]]:
    lists = {
        name: [
            {"id": int(item["id"]), "name": item["name"], "labels": item.get("labels", {}), **details(project, item)}
            for item in project.all(kind)
        ]
        for name, (kind, details) in _LISTS.items()
    }
    for server in lists["servers"]:
        server["status"] = status(project.get("Server", server["id"]))
    return lists


def rrsets(project: Project, zone: Record) -> list[Record]:
    return [
        {
            "id": f"{rrset['name']}/{rrset['type']}",
            "zone": zone["id"],
            "labels": rrset.get("labels", {}),
            "protection": {"change": rrset.get("changeProtection", False)},
            **{field: rrset.get(field) for field in ("name", "type", "ttl", "records")},
        }
        for rrset in project.all("ZoneRrset", zone=zone["name"])
    ]
