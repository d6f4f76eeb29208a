"""Boots a server's record as a machine."""

import json
from pathlib import Path

from ..home import Home, Record
from ..nodes import image, ubuntu
from ..nodes.machine import Machine, Port
from ..recorder import machines as recorded
from ..world import daemons, dns, network
from . import catalogue, metadata
from .fabric import PRIVATE_BRIDGE, namespace
from .project import Project, network_id


def _public_interface(address: str) -> Record:
    return {
        "addresses": [f"{address}/32"],
        "routes": [{"to": "0.0.0.0/0", "via": network.PUBLIC_ROUTER, "on-link": True}],
        "nameservers": {"addresses": [network.SERVICES]},
    }


def layers(home: Home, image_name: str) -> list[Path]:
    below = image.hetzner(sets_up_late_cards=bool(home.read("faults").get("imageSetsUpLateCards")))
    return [ubuntu.layer(), *below] if ubuntu.is_named_by(image_name) else below


def boot(home: Home, project: Project, server: Record) -> None:
    faults, public = home.read("faults"), server["ipv4Address"]
    card = faults.get("interface", "enp7s0")
    ports = [Port("eth0", network.mac("96:00", public), None, network.PUBLIC_BRIDGE)] if public else []
    for attachment in server.get("networks", []):
        mac, space = network.mac("86:00", attachment["ip"]), namespace(network_id(attachment))
        dns.reserve(home, space, mac, attachment["ip"])
        # A server with a public address boots first, and is attached afterwards. Any other is started once it is.
        delay = faults.get("attachDelay", 3) if public else 0
        ports.append(Port(card, mac, space, PRIVATE_BRIDGE, isolated=True, delay=delay))
    if public:
        metadata.keep_running(home)
    keys = [project.get("SshKey", key)["publicKey"] for key in server.get("sshKeys", [])]
    # cloud-init is told only of the card that is there at boot.
    at_boot = {"eth0": _public_interface(public)} if public else {card: {"dhcp4": True}}
    interfaces = {"version": 2, "ethernets": at_boot}
    seed = {
        "meta-data": json.dumps({"instance-id": server["id"], "local-hostname": server["name"], "public-keys": keys}),
        "user-data": server.get("userData", ""),
        "network-config": json.dumps(interfaces),
    }
    memory = min(catalogue.SERVER_TYPES[server["serverType"]].gigabytes, 4) * 1024
    starts = server.get("startAfterCreate", True)
    Machine(home, server["name"]).create(layers(home, server["image"]), seed, ports, memory, starts=starts)


def is_off(home: Home, name: str) -> bool:
    return not daemons.alive(Machine(home, name).process) if home.has_nodes else recorded.is_off(home, name)


def status(home: Home, server: Record) -> str:
    if home.has_nodes and server.get("startAfterCreate") and not Machine(home, server["name"]).process:
        return "initializing"
    return "off" if is_off(home, server["name"]) else "running"


def start(home: Home, server: Record) -> None:
    if home.has_nodes:
        Machine(home, server["name"]).start()
    else:
        recorded.switch(home, server["name"], off=False)


def power_cycle(home: Home, server: Record) -> None:
    Machine(home, server["name"]).power_off()
    Machine(home, server["name"]).start()


def readdress(home: Home, project: Project, server: Record) -> None:
    """Another primary IP, given while the server is off. A real guest learns of it by DHCP; this one has it on disk."""
    machine = Machine(home, server["name"])
    machine.power_off()
    seed = machine.folder / "seed/network-config"
    (old,) = json.loads(seed.read_text())["ethernets"]["eth0"]["addresses"]
    settings = [
        *machine.folder.glob("root/etc/netplan/*.yaml"),
        *machine.folder.glob("root/etc/systemd/network/*.network"),
    ]
    for file in (seed, *settings):
        if old in (text := file.read_text()):
            file.write_text(text.replace(old, f"{server['ipv4Address']}/32"))
    machine.start()


def delete(home: Home, server: Record) -> None:
    Machine(home, server["name"]).delete()
