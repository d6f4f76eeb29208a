"""Waits for a public host's tunnels to answer."""

from collections.abc import Mapping

from ...config.addresses import TUNNEL_PORT
from ...engine.machine import Machine
from ...engine.script import Script
from ...failure import Failure
from ...ssh.client import Say


def awaiting(machine: Machine) -> Script:
    return Script("tunnels", ["features/links/scripts/await-tunnels.sh"], {"NODE": machine.name})


async def await_tunnels(machine: Machine, awaited: Mapping[str, str], say: Say) -> None:
    """`awaited` has the peers' names by their addresses."""
    if silent := (await awaiting(machine).given(AWAITED=list(awaited)).run(machine.login, say)).split():
        names = ", ".join(f"{awaited[address]} ({address})" for address in silent)
        raise Failure(
            f"{machine.name}: WireGuard got no answer from {names} in 40 s, so no traffic was moved into that "
            f"tunnel. Let UDP port {TUNNEL_PORT} pass between these hosts, in the provider's firewall and in "
            "their own. Then run pulumi up again."
        )
