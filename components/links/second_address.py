"""Closes Kubernetes' own ports on the public addresses of a host that the cluster knows by a private one."""

from pulumi import Resource

from ..config.checks.lan import PRIVATE_RANGES
from ..machine import Machine
from ..site_kind import Request
from ..ssh.step import Step, run_on
from .peers import Network, ports_of
from .tunnels import SHARED_SCRIPTS


def close_second_addresses(request: Request, machine: Machine, network: Network, after: Resource) -> Resource:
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
    files = [*SHARED_SCRIPTS, "ssh/scripts/firewall.sh", "links/scripts/second-address.sh"]
    step = Step("filter", files, data, [machine.id], seconds=900, secret=False)
    hold = request.behind.hold(machine.name, machine.id, in_any_role=True)
    assert request.opts.parent
    return run_on(machine.login, step, parent=request.opts.parent, after=[after], hold=hold)
