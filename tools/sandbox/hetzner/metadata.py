"""Hetzner's metadata service, as a daemon in one of the sandbox's networks: `HOME [NETWORK_ID]`.

It knows a server by the address that asks. cloud-init here reads its seed from the disk, so only Keelyard asks.
"""

import sys
import threading
from pathlib import Path

import yaml

from ..home import Home, Record
from ..internet.server import Handler, Server
from ..nodes.machine import Machine
from ..world import daemons, lifecycle, network
from .balancers import network_namespace
from .project import Project, network_id

ADDRESS = "169.254.169.254"


def keep_running(home: Home, private_network: str = "") -> None:
    """Without a network, it serves the public cards."""
    space = network_namespace(private_network) if private_network else None
    network.ip(space, f"address replace {ADDRESS}/32 dev lo")
    command = [*network.inside(space), *lifecycle.python("hetzner.metadata"), str(home.path), private_network]
    daemons.keep(home, f"metadata-{space or 'public'}", command)


def _private_networks(home: Home, project: Project, server: Record) -> list[Record]:
    """A network is listed once its card is plugged in, and not before."""
    machine = Machine(home, server["name"])
    plugged = {port.mac for port in machine.ports if machine.is_plugged(port)}
    return [
        {
            "ip": attachment["ip"],
            "alias_ips": [],
            "interface_num": number,
            "mac_address": mac,
            "network_id": int(network_id(attachment)),
            "network": project.get("Network", network_id(attachment))["ipRange"],
        }
        for number, attachment in enumerate(server.get("networks", []), 1)
        if (mac := network.mac("86:00", attachment["ip"])) in plugged
    ]


class _Metadata(Handler):
    private_network = ""

    def _asks(self, server: Record) -> bool:
        if not self.private_network:
            return bool(server["ipv4Address"] == self.client_address[0])
        attached = ((network_id(attachment), attachment["ip"]) for attachment in server.get("networks", []))
        return (self.private_network, self.client_address[0]) in attached

    def do_GET(self) -> None:
        home = self.server.home
        project = Project(home.read("hetzner"))
        server = next(filter(self._asks, project.all("Server")), None)
        answers = server and {
            "/hetzner/v1/metadata/instance-id": server["id"],
            "/hetzner/v1/metadata/hostname": server["name"],
            "/hetzner/v1/metadata/private-networks": yaml.safe_dump(
                _private_networks(home, project, server), sort_keys=False
            ),
            "/hetzner/v1/userdata": server.get("userData", ""),
        }
        if not answers or self.path not in answers or home.read("faults").get("metadataDown"):
            self.send_error(404 if answers and self.path not in answers else 503)
            return
        content = answers[self.path].encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


if __name__ == "__main__":
    _Metadata.private_network = sys.argv[2]
    Server(Home(Path(sys.argv[1])), (ADDRESS, 80), _Metadata)
    threading.Event().wait()
