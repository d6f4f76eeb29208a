"""Checks that the ingress balancer can get from what it has to what the stack file wants."""

from collections.abc import Iterator

import pulumi

from ..config import ConfigError, Problem
from .account import Account, Unreachable
from .project import Project
from .settings import is_within


def live_ports(project: Project) -> set[int]:
    """Returns the ports that it serves now. Services that were added by hand take room too."""
    if not project.saved.balancer("ingress"):
        return set()
    balancers = project.account.every("/load_balancers", name=f"{project.cluster}-ingress")
    return {service["listen_port"] for balancer in balancers for service in balancer["services"]}


def room(project: Project, ports: set[int] | None) -> Iterator[Problem]:
    """Checks its limits. Pulumi changes the type first and deletes last, so what leaves in this run still counts.

    :param ports: The live ones, or None if Hetzner did not say.
    """
    if not (balancer := project.saved.balancer("ingress")):
        return
    settings = project.settings
    services = project.saved.parts("LoadBalancerService", "ingress")
    if ports is None:
        ports = {int(service["listenPort"]) for service in services}
    certificates = sum(len((service.get("http") or {}).get("certificates") or ()) for service in services)
    kind, was = settings.balancer_type, balancer["loadBalancerType"]
    limits = settings.balancer_limits
    held = [("services", len(ports), limits.services), ("certificates", certificates, limits.certificates)]
    too_many = [(what, count, most) for what, count, most in held if count > most]
    if kind != was and too_many:
        for what, count, most in too_many:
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


def find_certificate(account: Account, name: str) -> int:
    if name.isdigit():
        return int(name)
    try:
        found = account.ask("/certificates", name=name)["certificates"]
    except Unreachable as why:
        if not pulumi.runtime.is_dry_run():
            problem = Problem("hetzner.certificate", f"can't be looked up: {why}. Try again, or give its id")
            raise ConfigError([problem]) from None
        pulumi.log.warn(f"{why}, so this preview shows the certificate {name} with a made-up id.")
        return -1
    if not found:
        remedy = "Correct the name, or remove it to have one issued"
        raise ConfigError([Problem("hetzner.certificate", f"this project has no certificate named {name}. {remedy}")])
    return int(found[0]["id"])


def uncovered_domains(project: Project) -> Iterator[Problem]:
    """Finds the domains that no named certificate holds. With any named, a domain gets none of its own."""
    names: list[str] = []
    for identifier in project.certificate_ids:
        if not (found := project.account.ask(f"/certificates/{identifier}")):
            remedy = "`hcloud certificate list` shows the ids"
            yield Problem("hetzner.certificate", f"this project has no certificate with the id {identifier}. {remedy}")
            return
        names += (name.lower() for name in found["certificate"]["domain_names"])
    for domain in project.settings.domains:
        if not any(is_within(name, domain) or name == f"*.{domain.partition('.')[2]}" for name in names):
            remedy = "Add a certificate that has one to the list, or remove the setting to have all issued"
            yield Problem("hetzner.certificate", f"holds no name in {domain}, only {', '.join(names)}. {remedy}")
