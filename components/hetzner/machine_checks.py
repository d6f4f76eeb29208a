"""Checks of the gateways, and of where servers and their volumes go."""

from collections.abc import Iterator

from ..config import Node, Problem, StackConfig
from ..config.checks.check import ROSTER, SITE, reads
from . import credentials, settings

_SET_TOKEN = (
    "Make a second token in Hetzner's console, and run `pulumi config set --secret --path hetzner.failoverToken`"
)


@reads(*ROSTER, "hetzner.gateways", "hetzner.failoverToken")
def gateways(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if not (site := config.hetzner):
        return
    path, token = "hetzner.failoverToken", site.failover_token
    if site.gateways == 2 and not token:
        yield Problem(path, f"is missing, and a gateway needs it to take over from the other. {_SET_TOKEN}")
    elif token and not credentials.is_well_formed(token.get_secret_value()):
        yield Problem(path, f"has {len(token)} characters, not 64 letters and digits. {_SET_TOKEN}")
    for node in nodes:
        if node.name in site.gateway_locations(config.name):
            yield Problem(node.path, f"{node.name} is the name of a gateway. Give the pool another name")


def own_token(site: settings.Hetzner, token: str) -> Iterator[Problem]:
    if site.failover_token and site.failover_token.get_secret_value() == token:
        found = "is the stack's own token, which could then not be revoked apart from it"
        yield Problem("hetzner.failoverToken", f"{found}. {_SET_TOKEN}")


@reads(*SITE, "hetzner.location", "pools.*.locations")
def locations(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    for name, pool in config.pools.items():
        if (site := config.hetzner) and (far := [one for one in pool.locations if one not in site.zone_locations]):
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
