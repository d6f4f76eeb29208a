"""Makes the project's records real: networks, routes, firewalls, balancers and names."""

import json
import shutil
from ipaddress import IPv4Network

from ..home import Home, Record
from ..shell import run
from ..world import daemons, dns, network
from . import balancers, metadata
from .project import Project

PRIVATE_BRIDGE = balancers.PRIVATE_BRIDGE
namespace = balancers.network_namespace


def converge(home: Home, project: Project, changed: Record) -> None:
    """`changed` has just been saved in the project, or taken out of it."""
    kind, present = changed["kind"], changed["id"] in project.items
    if kind == "Network":
        (_add_network if present else _remove_network)(home, changed)
    if kind == "NetworkRoute":
        route = f"route {'replace' if present else 'del'} {changed['destination']} via {changed['gateway']}"
        network.ip(namespace(changed["networkId"]), route, check=present)
    if kind in ("FloatingIp", "Server"):
        _route_floating_addresses(project, changed)
    if kind in ("Firewall", "Server", "FloatingIp"):
        network.filter_packets(None, "firewalls", _firewalls(project))
    if kind == "ZoneRrset":
        dns.serve_names(home, "hetzner", dict(map(_record, project.all("ZoneRrset", type="A"))))
    if kind == "Server" or kind.startswith("LoadBalancer"):
        balancers.converge(home, project, changed)


def _add_network(home: Home, record: Record) -> None:
    space, cidr = namespace(record["id"]), IPv4Network(record["ipRange"])
    if network.exists(space):
        return
    network.add_namespace(space)
    network.make_router(space)
    network.add_bridge(space, PRIVATE_BRIDGE, f"{cidr[1]}/{cidr.prefixlen}")
    options = {
        "netmask": ",255.255.255.255",
        "router": "",
        "mtu": ",1450",
        "classless-static-route": f",{cidr[1]}/32,0.0.0.0,{cidr},{cidr[1]},{metadata.ADDRESS}/32,{cidr[1]}",
    }
    offered = [f"--dhcp-option=option:{name}{value}" for name, value in options.items()]
    dns.serve_leases(home, space, space, f"--dhcp-range={cidr[0]},static,{cidr.netmask},1h", *offered)
    metadata.keep_running(home, record["id"])


def _remove_network(home: Home, record: Record) -> None:
    space = namespace(record["id"])
    for daemon in ("dhcp", "metadata"):
        daemons.stop(home, f"{daemon}-{space}")
    shutil.rmtree(home.path / f"leases-{space}")
    network.ip(None, f"netns del {space}")


def _route_floating_addresses(project: Project, changed: Record) -> None:
    """Each leads to its server, whether or not that one runs or has set it up."""
    for address in project.all("FloatingIp"):
        holder, rule = project.items.get(address.get("serverId", "")), f"{address['ipAddress']}/32"
        # The admin's source address is that of the route for the whole range.
        (usual,) = json.loads(run("ip", "-json", "route", "show", network.PUBLIC_RANGE))
        way = holder and f"{rule} via {holder['ipv4Address']} dev {network.PUBLIC_BRIDGE} src {usual['prefsrc']}"
        network.ip(None, f"route replace {way or f'blackhole {rule}'}")
    if changed["kind"] == "FloatingIp" and changed["id"] not in project.items:
        network.ip(None, f"route flush {changed['ipAddress']}/32")


def _firewalls(project: Project) -> str:
    """They cover servers' public addresses, and nothing else."""
    rules = ["type filter hook postrouting priority filter", "ct state established,related accept"]
    for server in project.all("Server"):
        firewalls = [project.get("Firewall", id) for id in server.get("firewallIds", [])]
        floating = (address["ipAddress"] for address in project.all("FloatingIp", serverId=server["id"]))
        own = f"{{ {', '.join([server['ipv4Address'], *floating])} }}"
        for rule in (rule for firewall in firewalls for rule in firewall.get("rules", []) if rule["direction"] == "in"):
            traffic = "ip protocol icmp" if rule["protocol"] == "icmp" else f"{rule['protocol']} dport {rule['port']}"
            sources = [source for source in rule["sourceIps"] if ":" not in source]
            rules += [f"ip daddr {own} ip saddr {source} {traffic} accept" for source in sources]
        if firewalls:
            rules.append(f"ip daddr {own} drop")
    return "chain inbound {\n" + "\n".join(rules) + "\n}"


def _record(rrset: Record) -> tuple[str, str]:
    return f"{rrset['name']}.{rrset['zone']}".removeprefix("@."), rrset["records"][0]["value"]
