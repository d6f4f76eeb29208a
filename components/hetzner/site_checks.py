"""Checks of what goes with Hetzner, and with other sites and stacks beside it."""

from collections.abc import Iterator

from ..config import Node, Problem, StackConfig
from ..config.checks.check import SITE, reads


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
        yield from [Problem("ingress.virtualIp", why)] * bool(config.ingress.virtual_ip)
        return
    for path in (path for path, given in (("hetzner.domain", site.domains), ("hetzner.ports", site.ports)) if given):
        found = f"needs the ingress balancer, and ingress is served at {config.ingress_site}"
        yield Problem(path, f"{found}. Set `ingress: true` on a pool at Hetzner, or remove it")


@reads(*SITE, "addons.cloudController", "allowJoin", "wireguard")
def strangers(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if not config.addons.cloud_controller or not config.hetzner:
        return
    if config.allow_join:
        found = "would delete a joined host's Node whenever it is down, as Hetzner knows no such server"
        yield Problem("addons.cloudController", f"{found}. Remove it, or allowJoin")
    elif others := sorted({config.founding_site, *config.remote_sites} - {"hetzner"}):
        found = f"would delete a Node at {others[0]} whenever it is down, as Hetzner knows no such server"
        yield Problem("addons.cloudController", f"{found}. Remove it, or that site")


@reads("join")
def joined_stack(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if config.join and config.hetzner:
        why = "would make a network and a gateway of its own, which a joined stack can't have"
        yield Problem("hetzner", f"{why}. Add the pools to {config.join.stack} instead")
