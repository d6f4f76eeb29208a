"""Puts the machines and their virtual addresses together."""

import hashlib
from dataclasses import replace

from pulumi import ComponentResource, Resource

from ..config import sites
from ..engine.site import Endpoint, LanKind, Machine, Request, Site
from ..engine.step import Script, Step, run_scripts


def _password(address: object) -> str:
    """Makes two clusters with the same router id ignore each other. It is no secret, as VRRP sends it in clear."""
    return hashlib.sha256(str(address).encode()).hexdigest()[:8]


def make_machines(request: Request, parent: Resource) -> list[Machine]:
    made: list[Machine] = []
    with_ssh = [node for node in request.nodes if not node.pool.talos]
    for kind in sites.kinds():
        if isinstance(kind, LanKind) and (own := [n for n in with_ssh if kind.has(request.config, n.pool)]):
            made += kind.machines(replace(request, nodes=own, parent=parent))
    return sorted(made, key=lambda machine: request.nodes.index(machine.node))


class LanSite(ComponentResource):
    """Has the machines of all the sites on one network. `site` is what it hands to kubeadm.

    :param endpoint: The API of the cluster that they join, if it is another stack's.
    """

    def __init__(self, request: Request, endpoint: Endpoint | None = None) -> None:
        super().__init__("keelyard:lan:Site", request.name, None, request.opts)
        config = request.config
        machines = make_machines(request, self)
        api = config.api_endpoint
        host = str(api.virtual_ip or api.host)
        endpoint = endpoint or Endpoint(host, api.port, host, is_virtual=bool(api.virtual_ip))
        steps = {machine.name: self._addresses(request, endpoint, machine) for machine in machines}
        ready = [steps[machine.name] for machine in machines if machine.node.is_control_plane]
        outputs = {"ingressAddress": str(config.ingress.virtual_ip)} if config.ingress.virtual_ip else {}
        first = (node.pool.first_address for node in request.nodes if node.is_control_plane)
        network = next((str(address.network) for address in first if address), None)
        self.site = Site(machines, replace(endpoint, ready=ready), outputs=outputs, network=network)
        self.register_outputs({**outputs, "apiEndpoint": endpoint.public_url})

    def _addresses(self, request: Request, endpoint: Endpoint, machine: Machine) -> Resource:
        """Sets up the virtual addresses. It runs on every node, as one that no longer holds any must be told so."""
        api = endpoint.host if endpoint.is_virtual and machine.node.is_control_plane else ""
        ingress = str(request.config.ingress.virtual_ip or "") if machine.node.serves_ingress else ""
        data = {
            "NODE": machine.name,
            "PREPARED": machine.node.pool.prepared,
            "ADDRESS": machine.address,
            "API_ADDRESS": api,
            "API_PASSWORD": _password(api),
            "INGRESS_ADDRESS": ingress,
            "INGRESS_PASSWORD": _password(ingress),
        }
        script = Script(
            "addresses",
            ["ssh/scripts/apt.sh", "ssh/scripts/units.sh", "lan/scripts/virtual-ip.sh"],
            data,
            triggers=[machine.id],
            seconds=1200,
            secret=False,
        )
        return request.steps.declare(
            Step("addresses", run_scripts(machine.login, script)), self, machine, [machine.ready]
        )
