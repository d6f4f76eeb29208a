"""Boots a VM's record as a machine, from its `initialization` block alone."""

import json
from ipaddress import IPv4Address

from .. import cache
from ..home import Home, Record
from ..lan import layout
from ..nodes import prepared
from ..nodes.machine import Machine, Port
from ..nodes.vm import VirtualMachine, wanted
from ..plugins.plugin import Refused
from ..recorder import machines as recorded
from ..world import daemons, dns, network
from .pve import option


def mac(inputs: Record) -> str:
    return str(inputs["networkDevices"][0].get("macAddress") or network.mac("BC:24", str(IPv4Address(inputs["vmId"]))))


def address(home: Home, record: Record, vm: Record) -> str:
    """systemd-networkd asks for a lease by its machine id, so clones that kept their template's get the same one."""
    inputs = vm["inputs"]
    client = vm["guest"].get("machineId") or mac(inputs)
    fixed = inputs["initialization"]["ipConfigs"][0]["ipv4"]["address"]
    if fixed != "dhcp":
        return str(fixed.partition("/")[0])
    leases = record.setdefault("leases", {})
    if client not in leases:
        if not (free := [lease for lease in layout.dhcp_pool(home) if lease not in leases.values()]):
            raise Refused("the sandbox's DHCP server has no address left")
        leases[client] = free[0]
    return str(leases[client])


def _seed(inputs: Record) -> dict[str, str]:
    """As on Proxmox, the instance id is a hash of the rest, so any edit makes the next boot a first one."""
    settings = inputs["initialization"]
    account, ipv4 = settings["userAccount"], settings["ipConfigs"][0]["ipv4"]
    user_data = {
        "hostname": inputs["name"],
        "manage_etc_hosts": True,
        "user": account["username"],
        "ssh_authorized_keys": account["keys"],
        "disable_root": account["username"] != "root",
        "users": ["default"],
        "package_upgrade": settings.get("upgrade", True),
    }
    resolvers = settings.get("dns", {}).get("servers", [network.SERVICES])
    interfaces = layout.interface_settings(ipv4["address"], ipv4.get("gateway"), resolvers)
    seed = {"user-data": f"#cloud-config\n{json.dumps(user_data)}", "network-config": interfaces}
    return {**seed, "meta-data": f"instance-id: i{cache.digest(*seed.values())}"}


def boot(home: Home, vm: Record) -> None:
    inputs, guest = vm["inputs"], vm["guest"]
    if vm.get("panics"):
        return
    if inputs["initialization"]["ipConfigs"][0]["ipv4"]["address"] == "dhcp":
        dns.reserve(home, layout.BRIDGE, mac(inputs), vm["address"])
    seed = _seed(inputs) if guest["cloudInit"] else {**_seed(inputs), "user-data": ""}
    if inputs["name"] in wanted(home):
        virtual = VirtualMachine(home, inputs["name"])
        virtual.create(seed, mac(inputs), layout.BRIDGE, vm["config"]["memory"])
        virtual.wait_for_port(vm["address"], 22)
        return
    layers = prepared.image(guest["prepared"]) if guest["prepared"] else layout.plain_image(home)
    memory = min(inputs.get("memory", {}).get("dedicated", 512), 4096)
    Machine(home, inputs["name"]).create(layers, seed, [Port("eth0", mac(inputs), None, layout.BRIDGE)], memory)


def is_off(home: Home, vm: Record) -> bool:
    name = vm["config"]["name"]
    if not home.has_nodes:
        return recorded.is_off(home, name)
    return not (
        VirtualMachine(home, name).running if name in wanted(home) else daemons.alive(Machine(home, name).process)
    )


def start(home: Home, vm: Record) -> None:
    name = vm["config"]["name"]
    if not home.has_nodes:
        recorded.switch(home, name, off=False)
    elif name in wanted(home):
        VirtualMachine(home, name).start(vm["config"]["memory"])
    else:
        Machine(home, name).start()


def sync_disks(home: Home, vm: Record) -> None:
    """Only a guest under QEMU sees those that have a serial number."""
    for drive in (str(value) for value in vm["config"].values() if home.has_nodes and option(str(value), "serial")):
        size = int(option(drive, "size").removesuffix("G"))
        VirtualMachine(home, vm["config"]["name"]).give_disk(option(drive, "serial"), size)


def reseed(home: Home, inputs: Record) -> None:
    machine = Machine(home, inputs["name"])
    machine.write_seed(_seed(inputs))
    if inputs.get("rebootAfterUpdate", True):
        machine.power_off()
        machine.start()
