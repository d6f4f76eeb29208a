"""Which balancers there are, and whether that of ingress can get from what it has to what the stack file wants."""

from collections.abc import Collection, Iterator, Sequence

from ..config import Problem, StackConfig
from .account import Account
from .inventory import Inventory
from .settings import BALANCER_TYPES, Hetzner
from .values import is_within


def fronts_api(config: StackConfig) -> bool:
    return config.founding_site == "hetzner"


def fronts_ingress(config: StackConfig) -> bool:
    return config.ingress.controller != "none" and config.ingress_site == "hetzner"


def live_ports(account: Account, inventory: Inventory) -> set[int]:
    """Services that were added by hand take room too."""
    name = f"{inventory.cluster}-ingress"
    balancers = account.every("/load_balancers", name=name) if name in inventory.labelled("LoadBalancer") else []
    return {service["listen_port"] for balancer in balancers for service in balancer["services"]}


def room(settings: Hetzner, inventory: Inventory, live: Collection[int] | None) -> Iterator[Problem]:
    """Pulumi changes the type first and deletes last, so what leaves in this run still takes room."""
    if not (balancer := inventory.labelled("LoadBalancer").get(f"{inventory.cluster}-ingress")):
        return
    services, kind = inventory.parts("LoadBalancerService", "ingress"), settings.balancer_type
    ports = {int(service["listenPort"]) for service in services} if live is None else {*live}
    certificates = sum(len((service.get("http") or {}).get("certificates") or ()) for service in services)
    limits, was = BALANCER_TYPES[kind], balancer["loadBalancerType"]
    held = {"services": (len(ports), limits.services), "certificates": (certificates, limits.certificates)}
    if kind != was and (over := [(what, *counts) for what, counts in held.items() if counts[0] > counts[1]]):
        for what, count, most in over:
            found = f"{kind} takes {most} {what}, and the balancer still has {count}"
            remedy = f"Run `pulumi up` with {was} and fewer {what} first, and then change the type"
            yield Problem("hetzner.balancerType", f"{found}. {remedy}")
        return
    staying = ports - {80} if settings.domains else ports  # that one is deleted before HTTPS is added
    if settings.services.keys() - ports and len(staying | settings.services.keys()) > limits.services:
        leaving = ", ".join(map(str, sorted(staying - settings.services.keys())))
        found = f"{kind} takes {limits.services} services, and new ones are added while it still serves {leaving}"
        remedy = "Close those first, with a `pulumi up` that adds none or in Hetzner's console, or use a larger type"
        yield Problem("hetzner.ports", f"{found}. {remedy}")


def uncovered(account: Account, settings: Hetzner, certificate_ids: Sequence[int]) -> Iterator[Problem]:
    """With certificates named, a domain that is added gets none of its own."""
    names: list[str] = []
    for identifier in certificate_ids:
        if not (found := account.ask(f"/certificates/{identifier}")):
            remedy = "`hcloud certificate list` shows the ids"
            yield Problem("hetzner.certificate", f"this project has no certificate with the id {identifier}. {remedy}")
            return
        names += (name.lower() for name in found["certificate"]["domain_names"])
    for domain in settings.domains:
        if not any(is_within(name, domain) or name == f"*.{domain.partition('.')[2]}" for name in names):
            remedy = "Add a certificate that has one to the list, or remove the setting to have all issued"
            yield Problem("hetzner.certificate", f"holds no name in {domain}, only {', '.join(names)}. {remedy}")
