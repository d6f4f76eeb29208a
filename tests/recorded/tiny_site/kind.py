from pulumi import Output
from pulumi_command import local

from ..config import Problem
from ..config.checks.check import SITE, reads
from ..engine.site import LanKind, Machine
from .settings import PoolFields


@reads(*SITE, "pools.*.rack")
def racks(config, nodes):
    for name, pool in config.pools.items():
        if pool.rack not in ("a", "b"):
            yield Problem(f"pools.{name}.rack", "is no rack. Use a or b")


class Tiny(LanKind):
    name = "tiny"
    checks = (racks,)
    pool_fields = frozenset(PoolFields.model_fields)

    def address(self, config, pool_name, number):
        return str(config.tiny.network[100 + int(number)])

    def fixed_settings(self, config):
        return {"tiny.network": config.tiny and config.tiny.network}

    def machines(self, request):
        for node in request.nodes:
            made = local.Command(node.name, create=f"true {node.pool.rack}", opts=request.opts)
            login = request.keys.login(node.name, node.address)
            yield Machine(node, made.id, Output.from_input(node.address), login, made, made)


KIND = Tiny()
