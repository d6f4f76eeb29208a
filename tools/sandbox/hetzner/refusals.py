"""What Hetzner's API refuses. Each check yields its reasons."""

import re
from collections.abc import Callable, Iterator
from ipaddress import IPv4Address, IPv4Network

from ..home import Record
from . import balancer_refusals, catalogue
from .project import Project, network_id
from .rules import RULES

_Reasons = Iterator[str]
_LABEL = r"[a-zA-Z0-9]([-\w.]{0,61}[a-zA-Z0-9])?"
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"


def _attachment(project: Project, item: Record, attachment: Record) -> _Reasons:
    subnet = project.get("NetworkSubnet", attachment["subnetId"])
    router = IPv4Network(project.get("Network", subnet["networkId"])["ipRange"])[1]
    others = [a for owner, a in project.attachments() if owner["id"] != item["id"]]
    others = [other for other in others if network_id(other) == network_id(attachment)]
    address = IPv4Address(attachment["ip"])
    if (
        address not in IPv4Network(subnet["ipRange"])
        or address == router
        or any(a["ip"] == str(address) for a in others)
    ):
        yield f"{address} is not available (ip_not_available)"
    if len(others) >= 100:
        yield "too many attached resources (resource_limit_exceeded)"
    place = item.get("location") or project.get("LoadBalancer", item["loadBalancerId"])["location"]
    if catalogue.ZONES.get(place) != subnet["networkZone"]:
        yield "the subnet is in another network zone (no_subnet_available)"


def _order(project: Project, server: Record) -> _Reasons:
    """A server that exists keeps running on a type or an image that is no longer sold."""
    kind = catalogue.SERVER_TYPES.get(server["serverType"])
    if not kind:
        yield f"server type {server['serverType']} not found"
    elif server["location"] not in kind.locations:
        yield "unsupported location for server type (invalid_input)"
    architecture = catalogue.architecture(server["serverType"])
    snapshots = project.all("Snapshot", id=server["image"], architecture=architecture)
    if server["image"] not in catalogue.IMAGES and not snapshots:
        yield f"image {server['image']} for architecture {architecture} not found"
    for name in filter(project.is_retired, (server["serverType"], server["image"])):
        yield f"{name} is unavailable and can no longer be ordered"


def out_of_stock(faults: Record, server_type: str, location: str) -> _Reasons:
    """The API lists what is in the fault `soldOut`, but not `soldOutUnlisted`: it calls its list no guarantee."""
    if catalogue.is_among([*faults.get("soldOut", ()), *faults.get("soldOutUnlisted", ())], server_type, location):
        yield "error during placement (resource_unavailable)"


def _server(project: Project, server: Record) -> _Reasons:
    if project.items.get(server["id"], {}).get("serverType") != server["serverType"]:
        yield from _order(project, server)
    if not re.fullmatch(rf"{_DNS_LABEL}(\.{_DNS_LABEL})*", server["name"]):
        yield "name must be a valid hostname (invalid_input)"
    if len(server.get("userData", "").encode()) > 32768:
        yield "user_data is too long (invalid_input)"
    public = server.get("publicNets", [{}])[0]
    if not public.get("ipv4Enabled", True) and not public.get("ipv6Enabled", True) and server.get("firewallIds"):
        yield "a firewall can't be applied (private_net_only_server)"
    if "ipv4" in public:
        address = project.get("PrimaryIp", public["ipv4"])
        if address["location"] != server["location"]:
            yield "the Primary IP is in another location (primary_ip_datacenter_mismatch)"
        if any(other["id"] != server["id"] for other in project.all("Server", ipv4Address=address["ipAddress"])):
            yield "the Primary IP is assigned to another server (primary_ip_assigned)"
    if group := server.get("placementGroupId"):
        if len([other for other in project.all("Server", placementGroupId=group) if other["id"] != server["id"]]) >= 10:
            yield "the placement group is full (placement_error)"
        if project.items.get(server["id"], server).get("placementGroupId") != group:
            yield "removing a running server from a placement group is currently not supported in the provider"
    for attachment in server.get("networks", []):
        yield from _attachment(project, server, attachment)


def _subnet(project: Project, subnet: Record) -> _Reasons:
    wanted = IPv4Network(subnet["ipRange"])
    others = [other for other in project.all("NetworkSubnet", networkId=subnet["networkId"]) if other != subnet]
    inside = wanted.subnet_of(IPv4Network(project.get("Network", subnet["networkId"])["ipRange"]))
    if not inside or any(wanted.overlaps(IPv4Network(other["ipRange"])) for other in others):
        yield "ip_range is outside the network, or overlaps a subnet (invalid_input)"


def _target(project: Project, target: Record) -> _Reasons:
    if target.get("usePrivateIp") and not project.all("LoadBalancerNetwork", loadBalancerId=target["loadBalancerId"]):
        yield "the balancer has no private networks (load_balancer_not_attached_to_network)"


def _certificate(project: Project, certificate: Record) -> _Reasons:
    for name in certificate["domainNames"]:
        zones = [zone for zone in project.all("Zone") if f".{name}".endswith(f".{zone['name']}")]
        if not zones:
            yield f"no zone holds {name} (dns_zone_not_found)"
        elif zones[0].get("delegation", "valid") != "valid" and not zones[0].get("challengeDelegated"):
            yield f"{name} is not delegated to its zone (could_not_verify_domain_delegated_to_zone)"
    if (
        certificate["id"] not in project.items
        and project.record.get("issued", []).count(certificate["domainNames"]) >= 5
    ):
        yield "too many certificates for these names this week (ca_too_many_duplicate_certificates)"


def _rrset(project: Project, rrset: Record) -> _Reasons:
    if not project.all("Zone", name=rrset["zone"]):
        yield f"zone {rrset['zone']} not found (not_found)"
    if not re.fullmatch(rf"@|(\*|{_DNS_LABEL})(\.{_DNS_LABEL})*", rrset["name"]) or rrset.get("ttl", 60) < 60:
        yield "name or ttl is invalid (invalid_input)"
    if project.all("ZoneRrset", zone=rrset["zone"], name=rrset["name"], type="CNAME"):
        yield "a CNAME can't share its name with other records (invalid_input)"
    if project.items.get(rrset["id"], {}).get("changeProtection"):
        yield "the rrset is protected (protected)"


def _volume(project: Project, volume: Record) -> _Reasons:
    if not max(10, project.items.get(volume["id"], {}).get("size", 0)) <= volume["size"] <= 10240:
        yield "size is out of range, or smaller than it was (invalid_input)"


def _volume_attachment(project: Project, item: Record) -> _Reasons:
    if project.get("Volume", item["volumeId"])["location"] != project.get("Server", item["serverId"])["location"]:
        yield "the volume and the server are in different locations (invalid_input)"


def _firewall(project: Project, firewall: Record) -> _Reasons:
    if any(len(rule["sourceIps"]) > 100 for rule in firewall.get("rules", [])):
        yield "source_ips takes at most 100 blocks (invalid_input)"


_CHECKS: dict[str, Callable[[Project, Record], _Reasons]] = {
    "Server": _server,
    "NetworkSubnet": _subnet,
    "LoadBalancerNetwork": lambda project, item: _attachment(project, item, item),
    "LoadBalancerTarget": _target,
    "LoadBalancer": balancer_refusals.of_balancer,
    "LoadBalancerService": balancer_refusals.of_service,
    "ManagedCertificate": _certificate,
    "ZoneRrset": _rrset,
    "Firewall": _firewall,
    "Volume": _volume,
    "VolumeAttachment": _volume_attachment,
}


def _referenced(item: Record, field: str) -> list[str]:
    value = item.get(field, [])
    return [str(id) for id in (value if isinstance(value, list) else [value])]


def against_saving(project: Project, item: Record, *, new: bool) -> _Reasons:
    rules = RULES[item["kind"]]
    for fields in rules.unique:
        same = project.all(item["kind"], **{field: item.get(field) for field in fields.split()})
        if any(new or other["id"] != item["id"] for other in same):
            yield f"{fields} is already used (uniqueness_error)"
    for field, kind in rules.needs.items():
        for identifier in _referenced(item, field):
            project.get(kind, identifier)
    for key, value in item.get("labels", {}).items():
        if not re.fullmatch(rf"([a-z0-9.-]+/)?{_LABEL}", key) or not re.fullmatch(f"({_LABEL})?", value):
            yield f"label {key} is not correctly formatted"
    if check := _CHECKS.get(item["kind"]):
        yield from check(project, item)


def against_deleting(project: Project, item: Record) -> _Reasons:
    if item.get("deleteProtection"):
        yield "deletion is protected (protected)"  # the provider's manual says that it lifts the lock; its code doesn't
    # The provider unassigns it first only if its state names the server, which takes a refresh (primaryip/resource.go).
    if item["kind"] == "PrimaryIp" and project.all("Server", ipv4Address=item["ipAddress"]):
        yield "the Primary IP is assigned to a server (must_be_unassigned)"
    users = [used for _, a in project.attachments() for used in (a["subnetId"], network_id(a))]
    for other in project.items.values():
        users += _referenced(other, "firewallIds") + _referenced(other.get("http", {}), "certificates")
        users += _referenced(other, "placementGroupId")
    if item["id"] in users:
        yield f"{item['kind']} is still in use (resource_in_use)"
