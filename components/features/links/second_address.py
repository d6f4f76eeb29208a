"""Closes Kubernetes' own ports on the public addresses of a host that the cluster knows by a private one."""

from ...config.addresses import PRIVATE_RANGES
from ...engine.machine import Machine
from ...engine.script import Script
from ...engine.site import Request
from ...engine.step import IfDown, Step, run_scripts
from ...ssh.script import shared
from .peers import Network, ports_of
from .tunnels import SHARED_SCRIPTS, own


def close_second_addresses(request: Request, machine: Machine, network: Network) -> Step:
    """No node has a use for those addresses, so the filter needs no list of peers."""
    ports = ports_of(request.config, machine.node, network, ())
    data = {
        "NODE": machine.name,
        "PREPARED": machine.node.pool.prepared,
        "POD_CIDR": network.pod_cidr,
        "PRIVATE_RANGES": [str(one) for one in PRIVATE_RANGES],
        "CLOSED_TCP": ", ".join(map(str, ports.closed_tcp)),
        "CLOSED_UDP": ", ".join(map(str, ports.closed_udp)),
    }
    files = [*SHARED_SCRIPTS, *shared("firewall"), *own("second-address")]
    script = Script("filter", files, data, [machine.id], seconds=900, secret=False)
    return Step("filter", run_scripts(machine.login, script), IfDown.SKIP, parent=request.parent)
