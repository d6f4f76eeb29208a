"""Builds a plan's LAN: one bridge, a router for each subnet, DHCP, the existing hosts and the user's own balancer."""

import json
from collections.abc import Sequence
from ipaddress import IPv4Interface
from pathlib import Path

from ..home import Home, Record
from ..nodes import image, prepared, ubuntu, vm
from ..nodes.machine import Machine, Port
from ..talos import machine as talos
from ..tools import debian
from ..world import daemons, dns, network
from . import hosts

BRIDGE = "lan"


def _routers(home: Home) -> list[IPv4Interface]:
    return [IPv4Interface(router) for router in home.read("lan").get("routers", ["192.168.1.1/24"])]


def plain_image(home: Home) -> list[Path]:
    """What a template or an existing host runs: Debian, unless a test asks for the like of Ubuntu."""
    return [ubuntu.layer(), *image.plain()] if home.read("faults").get("ubuntu") else image.plain()


def dhcp_pool(home: Home) -> list[str]:
    subnet = _routers(home)[0].network
    return [str(subnet[-offset]) for offset in range(min(55, subnet.num_addresses // 4), 2, -1)]


def interface_settings(address: str, gateway: str | None, resolvers: Sequence[str]) -> str:
    fixed = {
        "addresses": [address],
        "routes": [{"to": "0.0.0.0/0", "via": gateway}],
        "nameservers": {"addresses": resolvers},
    }
    return json.dumps({"version": 2, "ethernets": {"eth0": {"dhcp4": True} if address == "dhcp" else fixed}})


def lay_out_lan(home: Home, plan: Record) -> None:
    with home.edit("lan") as lan:
        for router in plan["routers"]:
            if "routers" not in lan:
                network.add_bridge(None, BRIDGE, router)
            elif not any(IPv4Interface(router).network.overlaps(IPv4Interface(old).network) for old in lan["routers"]):
                network.ip(None, f"address add {router} dev {BRIDGE}")
            else:
                continue
            lan.setdefault("routers", []).append(router)
    first = _routers(home)[0]
    offer = [f"--dhcp-range={first.network[0]},static,{first.netmask},1h", f"--dhcp-option=6,{network.SERVICES}"]
    dns.serve_leases(home, BRIDGE, None, f"--interface={BRIDGE}", *offer)
    with home.edit("lan") as lan:  # a host that has left the stack file is still reset, under its name
        names = lan["names"] = lan.get("names", {}) | plan["names"]
    dns.serve_names(home, "lan", names)
    for address, host in plan["hosts"].items():
        _boot_host(home, address, host)
    if plan["balancer"]:
        _balance(home, plan["stack"], **plan["balancer"])


def _boot_host(home: Home, address: str, host: Record) -> None:
    """A host outlives its place in the stack file, and keeps its first name."""
    with home.edit("lan") as lan:
        if address in lan.setdefault("hosts", {}):
            return
        lan["hosts"][address] = host["name"]
    router = next(router for router in _routers(home) if IPv4Interface(address).ip in router.network)
    seed = {
        "meta-data": f"instance-id: {host['name']}\nlocal-hostname: some-host\n",
        "user-data": hosts.user_data(home, host["known_as"], host["user"], host["port"]),
        "network-config": interface_settings(
            f"{address}/{router.network.prefixlen}", str(router.ip), [network.SERVICES]
        ),
    }
    mac = network.mac("52:54", address)
    if host["name"] in vm.wanted(home):
        machine = vm.VirtualMachine(home, host["name"])
        machine.create(seed, mac, BRIDGE)
        machine.wait_for_port(address, host["port"])
        return
    layers = prepared.image(host["prepared"]) if host["prepared"] else plain_image(home)
    if "talos" in host:
        layers, seed = talos.image(host["prepared"]), seed | talos.seed(home, address, host["talos"])
    Machine(home, host["name"]).create(layers, seed, [Port("eth0", mac, None, BRIDGE)], 4096)


def _balance(home: Home, stack: str, address: str, port: int, targets: Sequence[str]) -> None:
    network.ip(None, f"address replace {address}/32 dev {BRIDGE}")
    lines = ["listen api", f"bind {address}:{port}", "option httpchk GET /readyz"]
    lines += [f"timeout {kind}" for kind in ("connect 2s", "client 1h", "server 1h")]
    lines += [f"server {target} {target}:6443 check check-ssl verify none inter 1s fall 2 rise 1" for target in targets]
    _run_haproxy(home, stack, lines)


def balance_ingress(home: Home, name: str, targets: Sequence[str]) -> None:
    """The user's own balancer before the ingress nodes, for plain HTTP."""
    address = str(_routers(home)[0].ip)
    dns.serve_names(home, "ingress", {name: address})
    lines = ["listen ingress", f"bind {address}:80", "option httpchk GET /healthz"]
    lines += [f"timeout {kind}" for kind in ("connect 2s", "client 1m", "server 1m")]
    _run_haproxy(
        home, "ingress", lines + [f"server {to} {to}:80 check port 10254 inter 1s fall 1 rise 1" for to in targets]
    )


def _run_haproxy(home: Home, name: str, lines: Sequence[str]) -> None:
    settings = home.path / f"balancer-{name}.cfg"
    settings.write_text("\n".join(lines) + "\n")
    haproxy = [*debian.command(debian.unpacked("usr/sbin/haproxy")), "-db", "-f", str(settings)]
    daemons.keep(home, f"balancer-{name}", haproxy, settings.read_text())
