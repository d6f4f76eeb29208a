"""Checks of a stack on Hetzner."""

import re
from collections.abc import Iterator
from ipaddress import IPv4Address

from ..config import Node, Problem, StackConfig
from ..config.checks.check import RANGES, ROSTER, SITE, reads
from ..config.checks.cluster import overlaps
from . import settings
from .values import INGRESS_PORTS


@reads(*SITE, "pools.*.role")
def server_types(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    """What is on sale changes, so the preview asks Hetzner for that."""
    if not (site := config.hetzner):
        return
    for name, pool in config.pools.items():
        path = f"pools.{name}.serverType"
        if pool.server_type == "cpx12" and pool.role == "control-plane":
            yield Problem(path, "cpx12 is too small for a control plane, which needs 2 CPUs. Use cpx22")
        try:
            settings.image_name(pool.image or site.image)
        except ValueError as error:
            yield Problem(f"pools.{name}.image", str(error))


@reads(*ROSTER, "pools.*.site", "hetzner.balancerType", "hetzner.networkCidr", "pools.*.ingress", "ingress.controller")
def limits(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if not (site := config.hetzner):
        return
    nodes = [node for node in nodes if node.site == "hetzner" and not node.host]
    if len(nodes) > (most := settings.MOST_SERVERS - site.gateways):
        yield Problem("pools", f"{len(nodes)} nodes are more than the {most} that a network holds. Use fewer")
    targets, room = sum(node.serves_ingress for node in nodes), settings.BALANCER_TYPES[site.balancer_type].targets
    if targets > room:
        remedy = "Use a larger type, or set `ingress: false` on a pool"
        yield Problem("hetzner.balancerType", f"{site.balancer_type} takes {room} targets, not {targets}. {remedy}")
    for node in nodes:
        if not site.node_subnet[0] < IPv4Address(node.address) < site.node_subnet[-1]:
            why = f"puts nodes outside their subnet, {site.node_subnet}"
            yield Problem(f"{node.path}.firstAddress", f"{why}. Use an address such as {site.node_subnet[257]}")


@reads("hetzner.domain", "hetzner.zone", "ingress.controller")
def domain(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if not (site := config.hetzner):
        return
    for field, given in (("zone", site.zone), ("certificate", site.certificates)):
        if given and not site.domains:
            yield Problem(f"hetzner.{field}", "has no use without a domain. Add hetzner.domain, or remove it")
    if site.domains and site.zone and not any(map(site.named_zone, site.domains)):
        found = f"{site.zone} does not hold {' or '.join(site.domains)}"
        yield Problem("hetzner.zone", f"{found}. Name a domain or a parent of one, or remove it")
    if site.domains and config.ingress.controller == "none":
        yield Problem("hetzner.domain", "has nothing to point at while ingress.controller is none. Remove one")
    if site.domains and config.ingress.default_certificate:
        yield Problem("ingress.defaultCertificate", "is never served: the balancer ends TLS. Use hetzner.certificate")


def _larger_type(limit: str, needed: int, otherwise: str) -> str:
    fitting = (name for name, room in settings.BALANCER_TYPES.items() if getattr(room, limit) >= needed)
    if name := next(fitting, None):
        return f"Set hetzner.balancerType to {name}, or {otherwise}"
    return f"No type takes that many, so {otherwise}"


@reads("hetzner.domain", "hetzner.certificate", "hetzner.balancerType")
def certificate_limit(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if not (site := config.hetzner):
        return
    needed, room = len(site.certificates or site.domains), settings.BALANCER_TYPES[site.balancer_type].certificates
    if needed > room:
        limit = f"and a balancer of type {site.balancer_type} takes {room}"
        remedy = _larger_type("certificates", needed, "name certificates that hold several domains each")
        if site.certificates:
            yield Problem("hetzner.certificate", f"names {needed} certificates, {limit}. {remedy}")
        else:
            yield Problem("hetzner.domain", f"needs {needed} certificates, {limit}. {remedy} in hetzner.certificate")


@reads("hetzner.domain", "hetzner.balancerType")
def service_limit(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if not (site := config.hetzner):
        return
    needed, room = len(site.services), settings.BALANCER_TYPES[site.balancer_type].services
    if needed > room:
        ports = len(site.ports.keys() - INGRESS_PORTS)
        limit = f"a balancer of type {site.balancer_type} takes {room} services, of which ingress uses {needed - ports}"
        remedy = _larger_type("services", needed, "forward fewer")
        yield Problem("hetzner.ports", f"has {ports} ports, and {limit}. {remedy}")


@reads("ingress.controller")
def port_clashes(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    ports = config.hetzner.ports if config.hetzner else {}
    if ports and config.ingress.controller == "none":
        found = "needs the ingress balancer, and there is none while ingress.controller is none"
        yield Problem("hetzner.ports", f"{found}. Choose a controller, or remove the ports")
    for port in sorted(ports.keys() & INGRESS_PORTS):
        yield Problem(f"hetzner.ports.{port}", f"the balancer serves ingress on {port}. Use another, or an Ingress")


def _node_port_range(config: StackConfig) -> range | None:
    """In the API server's forms: FIRST-LAST, FIRST+MORE or one port. None for any other."""
    given = config.kubernetes.api_server.extra_args.get("service-node-port-range") or "30000-32767"
    if not (found := re.fullmatch(r"(\d{1,5})(?:([-+])(\d{1,5}))?", given, re.ASCII)):
        return None
    low, more = int(found[1]), int(found[3] or 0)
    return range(low, (more if found[2] == "-" else low + more) + 1)


@reads("kubernetes.apiServer.extraArgs")
def node_ports(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if not (site := config.hetzner) or not site.ports:
        return
    if not (allowed := _node_port_range(config)):
        found = "is not a range of ports, so hetzner.ports can't be checked against it"
        yield Problem("kubernetes.apiServer.extraArgs.service-node-port-range", f"{found}. Write it as 30000-32767")
        return
    for port, target in site.ports.items():
        if target not in allowed:
            found = f"{target} is outside the NodePort range, {allowed[0]} to {allowed[-1]}"
            yield Problem(f"hetzner.ports.{port}", f"{found}. Give the Service's nodePort, after the balancer's port")
        elif target in INGRESS_PORTS:  # ingress would believe the client's own forwarded headers
            yield Problem(f"hetzner.ports.{port}", f"the nodes serve ingress on {target}. Use another nodePort")


@reads("hetzner.domain", "ingress.timeout")
def timeout(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if config.hetzner and config.hetzner.domains and not 30 <= (seconds := config.ingress.timeout) <= 300:
        yield Problem(
            "ingress.timeout", f"is {seconds}s, and Hetzner's HTTPS balancer takes 30s to 5m. Stay within that"
        )


@reads(*RANGES, "hetzner.networkCidr")
def ranges(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if site := config.hetzner:
        yield from overlaps(config, {"hetzner.networkCidr": site.network_cidr})
