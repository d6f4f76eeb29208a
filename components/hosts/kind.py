"""Answers what the rest of Keelyard asks of existing hosts."""

from collections.abc import Iterator, Sequence

from ..config import Node, Problem, StackConfig
from ..config.checks.check import SITE, reads
from ..engine.site import LanKind, Machine, Request
from .hosts import ExistingHosts


@reads("ssh.privateKey", "pools.*.hosts", *SITE)
def private_key(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    with_ssh = (node for node in nodes if node.host and not node.pool.talos)
    if any(node.site != config.cloud_site for node in with_ssh) and not config.ssh.private_key:
        command = "pulumi config set --secret --path ssh.privateKey < KEY_FILE"
        yield Problem("ssh.privateKey", f"is missing, and existing hosts need it. Run `{command}`")


class _Hosts(LanKind):
    name = "hosts"
    checks = (private_key,)
    makes_machines = False

    def is_used(self, config: StackConfig) -> bool:
        return any(pool.hosts for pool in config.pools.values())

    def address(self, config: StackConfig, pool_name: str, number: str) -> str:
        return (config.pools[pool_name].hosts or {})[number].address

    def machines(self, request: Request) -> Sequence[Machine]:
        return ExistingHosts(request).machines


KIND = _Hosts()
