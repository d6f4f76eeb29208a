"""Checks of a stack on Hetzner."""

from collections.abc import Iterator
from ipaddress import IPv4Address

from ..config import Node, Problem, StackConfig
from ..config.checks.cluster import overlaps
from ..config.checks.registry import RANGES, ROSTER, SITE, reads
from . import settings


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


@reads(*ROSTER, "hetzner.balancerType", "hetzner.networkCidr", "pools.*.ingress", "ingress.controller")
def limits(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if not (site := config.hetzner):
        return
    if len(nodes) > settings.MOST_NODES:
        yield Problem(
            "pools", f"{len(nodes)} nodes are more than the {settings.MOST_NODES} that a network holds. Use fewer"
        )
    targets, room = sum(node.serves_ingress for node in nodes), settings.BALANCER_TARGETS[site.balancer_type]
    if targets > room:
        remedy = "Use a larger type, or set `ingress: false` on a pool"
        yield Problem("hetzner.balancerType", f"{site.balancer_type} takes {room} targets, not {targets}. {remedy}")
    for node in nodes:
        if node.host:
            yield Problem(f"pools.{node.pool_name}.hosts", "can't reach Hetzner's private network. Use `count` instead")
        elif not site.node_subnet[0] < IPv4Address(node.address) < site.node_subnet[-1]:
            why = f"puts nodes outside their subnet, {site.node_subnet}"
            yield Problem(f"{node.path}.firstAddress", f"{why}. Use an address such as {site.node_subnet[257]}")


@reads("hetzner.domain", "hetzner.zone", "ingress.controller")
def domain(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if not (site := config.hetzner):
        return
    for field in ("zone", "certificate"):
        if getattr(site, field) and not site.domain:
            yield Problem(f"hetzner.{field}", "has no use without a domain. Add hetzner.domain, or remove it")
    if site.domain and site.zone and not f".{site.domain}".endswith(f".{site.zone}"):
        yield Problem("hetzner.zone", f"{site.zone} does not hold {site.domain}. Name the domain or a parent of it")
    if site.domain and config.ingress.controller == "none":
        yield Problem("hetzner.domain", "has nothing to point at while ingress.controller is none. Remove one")
    if site.domain and config.ingress.default_certificate:
        yield Problem("ingress.defaultCertificate", "is never served: the balancer ends TLS. Use hetzner.certificate")


@reads("hetzner.domain", "ingress.timeout")
def timeout(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if config.hetzner and config.hetzner.domain and not 30 <= (seconds := config.ingress.timeout) <= 300:
        yield Problem(
            "ingress.timeout", f"is {seconds}s, and Hetzner's HTTPS balancer takes 30s to 5m. Stay within that"
        )


@reads(*SITE)
def misplaced(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    elsewhere = {"apiEndpoint": config.api_endpoint.model_fields_set, "ingress.virtualIp": config.ingress.virtual_ip}
    only_here = {
        "addons.csi": config.addons.csi,
        "addons.cloudController": config.addons.cloud_controller,
    }
    why = "does not apply on Hetzner, where a balancer does this" if config.hetzner else "works only on Hetzner"
    for path, given in (elsewhere if config.hetzner else only_here).items():
        if given:
            yield Problem(path, f"{why}. Remove it")


@reads("addons.cloudController", "allowJoin")
def strangers(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if config.addons.cloud_controller and config.allow_join:
        found = "would delete a joined host's Node whenever it is down, as Hetzner knows no such server"
        yield Problem("addons.cloudController", f"{found}. Remove it, or allowJoin")


@reads(*RANGES, "hetzner.networkCidr")
def ranges(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if site := config.hetzner:
        yield from overlaps(config, {"hetzner.networkCidr": site.network_cidr})


@reads("join")
def joined_stack(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if config.join and config.hetzner:
        why = "would make a network of its own, and both stacks must share a network"
        yield Problem("hetzner", f"{why}. Add the pools to {config.join.stack} instead")
