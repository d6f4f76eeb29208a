"""What a stack file takes for granted about its LAN."""

from ipaddress import IPv4Interface

from ..home import Record
from ..product import config

_SPARE = "192.168.77"  # for what the file gives only a name
_SPARE_PUBLIC = "198.18.77"  # for a name under example.net


def _address(host: str) -> str:
    if host.replace(".", "").isdigit():
        return host
    subnet = _SPARE_PUBLIC if host.endswith(".example.net") else _SPARE
    return f"{subnet}.{config.nodes.slot(host, 180) + 10}"


def of(stack: config.StackConfig) -> Record:
    nodes = [node for node in config.plan_nodes(stack) if node.site != "hetzner"]
    gateway = stack.proxmox and stack.proxmox.network.gateway
    hosts: dict[str, Record] = {}
    for node in nodes:
        if node.host:
            prepared = str(stack.kubernetes.version) if node.pool.prepared else ""
            for name, host in (
                (node.name, node.host),
                (f"jump-{node.host.jump and node.host.jump.address}", node.host.jump),
            ):
                if host:
                    login = {"user": host.user, "port": host.port, "prepared": prepared, "known_as": host.address}
                    if node.pool.talos:
                        login |= {"talos": node.pool.talos.version, "prepared": str(stack.kubernetes.version)}
                    hosts.setdefault(_address(host.address), {"name": name, **login})

    endpoint = stack.api_endpoint
    names = {host["known_as"]: address for address, host in hosts.items() if host["known_as"] != address}
    balancer = None
    if endpoint.host:
        targets = [
            _address(str(node.address)) for node in nodes if node.is_control_plane and node.site == stack.founding_site
        ]
        balancer = {"address": _address(endpoint.host), "port": endpoint.port, "targets": targets}
        names |= {endpoint.host: _address(endpoint.host)} if endpoint.host != _address(endpoint.host) else {}

    networks = [node.pool.first_address.network for node in nodes if node.pool.first_address]
    for address in filter(None, [gateway, endpoint.virtual_ip, stack.ingress.virtual_ip, *hosts, *names.values()]):
        if not any(IPv4Interface(address).ip in network for network in networks):
            networks.append(IPv4Interface(f"{address}/24").network)
    routers = [f"{gateway if gateway and gateway in n else n[-2]}/{n.prefixlen}" for n in dict.fromkeys(networks)]
    return {"stack": stack.name, "routers": routers, "hosts": hosts, "names": names, "balancer": balancer}
