"""What Hetzner's API refuses of a balancer and its services."""

from collections.abc import Iterator, Sequence

from ..home import Record
from . import catalogue
from .project import Project


def _too_many(balancer: Record, services: Sequence[Record]) -> Iterator[str]:
    kind = catalogue.BALANCER_TYPES[balancer["loadBalancerType"]]
    if len(services) > kind.services:
        yield f"more than {kind.services} services"
    if len({id for service in services for id in service.get("http", {}).get("certificates", [])}) > kind.certificates:
        yield f"more than {kind.certificates} certificates"


def of_balancer(project: Project, balancer: Record) -> Iterator[str]:
    if balancer["loadBalancerType"] not in catalogue.BALANCER_TYPES:
        yield f"load balancer type {balancer['loadBalancerType']} not found (invalid_input)"
        return
    for what in _too_many(balancer, project.all("LoadBalancerService", loadBalancerId=balancer["id"])):
        yield f"the type does not fit a balancer with {what} (invalid_load_balancer_type)"


def of_service(project: Project, service: Record) -> Iterator[str]:
    def ports(item: Record) -> set[int]:
        return {item["listenPort"], 80} if item.get("http", {}).get("redirectHttp") else {item["listenPort"]}

    check = service["healthCheck"]
    if not all(1 <= port <= 65535 for port in (service["listenPort"], service["destinationPort"], check["port"])):
        yield "a port is out of range (invalid_input)"
    siblings = project.all("LoadBalancerService", loadBalancerId=service["loadBalancerId"])
    others = [other for other in siblings if other["id"] != service["id"]]
    if any(ports(other) & ports(service) for other in others):
        yield "the port is taken (source_port_already_used)"
    certificates = [project.get("ManagedCertificate", id) for id in service.get("http", {}).get("certificates", [])]
    if (service["protocol"] == "https") != bool(certificates):
        yield "https, and https alone, takes certificates (invalid_input)"
    if not (3 <= check["interval"] <= 60 and 1 <= check["timeout"] <= check["interval"] and 1 <= check["retries"] <= 5):
        yield "health_check is out of range (invalid_input)"
    for what in _too_many(project.get("LoadBalancer", service["loadBalancerId"]), [*others, service]):
        yield f"the balancer would have {what} (resource_limit_exceeded)"
