"""The few calls to the clouds' own APIs that the program makes, answered on loopback."""

from ..home import Home
from ..internet.server import Server
from .hetzner import HetznerApi
from .proxmox import ProxmoxApi


def serve(home: Home) -> list[Server]:
    servers = {
        "hetzner": Server(home, ("127.0.0.1", 0), HetznerApi),
        "proxmox": Server(home, ("127.0.0.1", 0), ProxmoxApi, ("127.0.0.1",)),
    }
    with home.edit("api") as ports:
        ports.update({name: server.server_port for name, server in servers.items()})
    return list(servers.values())
