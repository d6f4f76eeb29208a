"""Checks a stack file's Hetzner settings, without asking Hetzner."""

import re
from collections.abc import Callable, Iterator
from ipaddress import IPv4Address

from ..config import Node, Problem, StackConfig
from ..config.checks.check import RANGES, ROSTER, SITE, Check, reads
from ..config.checks.cluster import overlaps
from . import credentials, settings
from .settings import INGRESS_PORTS, Hetzner

_SiteCheck = Callable[[StackConfig, Hetzner, list[Node]], Iterator[Problem]]


def _at_hetzner(*paths: str) -> Callable[[_SiteCheck], Check]:
    """Makes a check as `reads` does. It runs only if the file has a `hetzner` block, and is given that too."""

    def wrap(check: _SiteCheck) -> Check:
        @reads(*paths)
        def if_used(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
            if config.hetzner:
                yield from check(config, config.hetzner, nodes)

        return if_used

    return wrap


@_at_hetzner(*SITE, "pools.*.role")
def server_types(config: StackConfig, site: Hetzner, nodes: list[Node]) -> Iterator[Problem]:
    """Checks what never changes. The survey asks Hetzner what is on sale."""
    for name, pool in config.pools.items():
        if pool.server_type == "cpx12" and pool.role == "control-plane":
            found = "cpx12 is too small for a control plane, which needs 2 CPUs"
            yield Problem(f"pools.{name}.serverType", f"{found}. Use cpx22")
        try:
            settings.image_name(pool.image or site.image)
        except ValueError as error:
            yield Problem(f"pools.{name}.image", str(error))


@_at_hetzner(
    *ROSTER, "pools.*.site", "hetzner.balancerType", "hetzner.networkCidr", "pools.*.ingress", "ingress.controller"
)
def limits(config: StackConfig, site: Hetzner, nodes: list[Node]) -> Iterator[Problem]:
    nodes = [node for node in nodes if node.site == "hetzner" and not node.host]
    if len(nodes) > (most := settings.MOST_SERVERS - site.gateways):
        yield Problem("pools", f"{len(nodes)} nodes are more than the {most} that a network holds. Use fewer")
    targets = sum(node.serves_ingress for node in nodes)
    if targets > (room := site.balancer_limits.targets):
        remedy = "Use a larger type, or set `ingress: false` on a pool"
        yield Problem("hetzner.balancerType", f"{site.balancer_type} takes {room} targets, not {targets}. {remedy}")
    for node in nodes:
        if not site.node_subnet[0] < IPv4Address(node.address) < site.node_subnet[-1]:
            why = f"puts nodes outside their subnet, {site.node_subnet}"
            yield Problem(f"{node.path}.firstAddress", f"{why}. Use an address such as {site.node_subnet[257]}")


@_at_hetzner("hetzner.domain", "hetzner.zone", "ingress.controller")
def domain(config: StackConfig, site: Hetzner, nodes: list[Node]) -> Iterator[Problem]:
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


@_at_hetzner("hetzner.domain", "hetzner.certificate", "hetzner.balancerType")
def certificate_limit(config: StackConfig, site: Hetzner, nodes: list[Node]) -> Iterator[Problem]:
    needed, room = len(site.certificates or site.domains), site.balancer_limits.certificates
    if needed > room:
        limit = f"and a balancer of type {site.balancer_type} takes {room}"
        remedy = _larger_type("certificates", needed, "name certificates that hold several domains each")
        if site.certificates:
            yield Problem("hetzner.certificate", f"names {needed} certificates, {limit}. {remedy}")
        else:
            yield Problem("hetzner.domain", f"needs {needed} certificates, {limit}. {remedy} in hetzner.certificate")


@_at_hetzner("hetzner.domain", "hetzner.balancerType")
def service_limit(config: StackConfig, site: Hetzner, nodes: list[Node]) -> Iterator[Problem]:
    needed, room = len(site.services), site.balancer_limits.services
    if needed > room:
        ports = len(site.ports.keys() - INGRESS_PORTS)
        limit = f"a balancer of type {site.balancer_type} takes {room} services, of which ingress uses {needed - ports}"
        remedy = _larger_type("services", needed, "forward fewer")
        yield Problem("hetzner.ports", f"has {ports} ports, and {limit}. {remedy}")


@_at_hetzner("ingress.controller")
def port_clashes(config: StackConfig, site: Hetzner, nodes: list[Node]) -> Iterator[Problem]:
    if site.ports and config.ingress.controller == "none":
        found = "needs the ingress balancer, and there is none while ingress.controller is none"
        yield Problem("hetzner.ports", f"{found}. Choose a controller, or remove the ports")
    for port in sorted(site.ports.keys() & INGRESS_PORTS):
        yield Problem(f"hetzner.ports.{port}", f"the balancer serves ingress on {port}. Use another, or an Ingress")


def _node_port_range(config: StackConfig) -> range | None:
    """Reads the API server's forms: FIRST-LAST, FIRST+MORE or one port. Returns None for any other."""
    given = config.kubernetes.api_server.extra_args.get("service-node-port-range") or "30000-32767"
    if not (found := re.fullmatch(r"(\d{1,5})(?:([-+])(\d{1,5}))?", given, re.ASCII)):
        return None
    first, second = int(found[1]), int(found[3] or 0)
    last = second if found[2] == "-" else first + second
    return range(first, last + 1)


@_at_hetzner("kubernetes.apiServer.extraArgs")
def node_ports(config: StackConfig, site: Hetzner, nodes: list[Node]) -> Iterator[Problem]:
    if not site.ports:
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


@_at_hetzner("hetzner.domain", "ingress.timeout")
def timeout(config: StackConfig, site: Hetzner, nodes: list[Node]) -> Iterator[Problem]:
    if site.domains and not 30 <= config.ingress.timeout <= 300:
        found = f"is {config.ingress.timeout}s, and Hetzner's HTTPS balancer takes 30s to 5m"
        yield Problem("ingress.timeout", f"{found}. Stay within that")


@_at_hetzner(*RANGES, "hetzner.networkCidr")
def ranges(config: StackConfig, site: Hetzner, nodes: list[Node]) -> Iterator[Problem]:
    yield from overlaps(config, {"hetzner.networkCidr": site.network_cidr})


@_at_hetzner(*ROSTER, "hetzner.gateways", "hetzner.failoverToken")
def gateways(config: StackConfig, site: Hetzner, nodes: list[Node]) -> Iterator[Problem]:
    token = site.failover_token
    if site.gateways == 2 and not token:
        found = "is missing, and a gateway needs it to take over from the other"
        yield Problem("hetzner.failoverToken", f"{found}. {credentials.SET_FAILOVER_TOKEN}")
    elif token and not credentials.is_well_formed(token.get_secret_value()):
        found = f"has {len(token)} characters, not 64 letters and digits"
        yield Problem("hetzner.failoverToken", f"{found}. {credentials.SET_FAILOVER_TOKEN}")
    for node in nodes:
        if node.name in site.gateway_locations(config.name):
            yield Problem(node.path, f"{node.name} is the name of a gateway. Give the pool another name")


@_at_hetzner(*SITE, "hetzner.location", "pools.*.locations")
def locations(config: StackConfig, site: Hetzner, nodes: list[Node]) -> Iterator[Problem]:
    for name, pool in config.pools.items():
        if far := [one for one in pool.locations if one not in site.zone_locations]:
            found = f"{far[0]} is not in the network zone of {site.location}, and a network can't leave its zone"
            yield Problem(f"pools.{name}.locations", f"{found}. Use any of {', '.join(site.zone_locations)}")


@reads(*ROSTER, *SITE, "pools.*.dataDisks")
def volumes(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    sizes = settings.VOLUME_SIZES
    for node in (node for node in nodes if node.site == "hetzner"):
        for disk in node.pool.data_disks:
            if disk.gibibytes not in sizes:
                found = f"{disk.id} has {disk.gibibytes}GiB, and a volume has {sizes[0]} to {sizes[-1]}"
                yield Problem(f"{node.path}.dataDisks", f"{found}. Stay within that")
            if len(f"{node.name}-{disk.id}") > 64:
                found = f"{disk.id} and its node's name are over the 64 characters of a volume's name"
                yield Problem(f"{node.path}.dataDisks", f"{found}. Give the disk a shorter `name`")


@reads(*SITE, "pools.*.ingress")
def misplaced(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if not (site := config.hetzner):
        given = {"addons.csi": config.addons.csi, "addons.cloudController": config.addons.cloud_controller}
        yield from (Problem(path, "works only on Hetzner. Remove it") for path in given if given[path])
        return
    why = "does not apply on Hetzner, where a balancer does this. Remove it"
    if config.founding_site == "hetzner" and config.api_endpoint.model_fields_set:
        yield Problem("apiEndpoint", why)
    if config.ingress_site == "hetzner":
        if config.ingress.virtual_ip:
            yield Problem("ingress.virtualIp", why)
        return
    for path, value in (("hetzner.domain", site.domains), ("hetzner.ports", site.ports)):
        if value:
            found = f"needs the ingress balancer, and ingress is served at {config.ingress_site}"
            yield Problem(path, f"{found}. Set `ingress: true` on a pool at Hetzner, or remove it")


@_at_hetzner(*SITE, "addons.cloudController", "allowJoin", "wireguard")
def cloud_controller(config: StackConfig, site: Hetzner, nodes: list[Node]) -> Iterator[Problem]:
    if not config.addons.cloud_controller:
        return
    if config.allow_join:
        found = "would delete a joined host's Node whenever it is down, as Hetzner knows no such server"
        yield Problem("addons.cloudController", f"{found}. Remove it, or allowJoin")
    elif others := sorted({config.founding_site, *config.remote_sites} - {"hetzner"}):
        found = f"would delete a Node at {others[0]} whenever it is down, as Hetzner knows no such server"
        yield Problem("addons.cloudController", f"{found}. Remove it, or that site")


@_at_hetzner("join")
def joined_stack(config: StackConfig, site: Hetzner, nodes: list[Node]) -> Iterator[Problem]:
    if config.join:
        why = "would make a network and a gateway of its own, which a joined stack can't have"
        yield Problem("hetzner", f"{why}. Add the pools to {config.join.stack} instead")
