"""With several sites, each private subnet is a home behind a NAT, with no port open. Only the admin gets in."""

from ipaddress import IPv4Interface, IPv4Network

from ..home import Home
from ..shell import run
from ..tools import debian
from ..world import network
from .layout import BRIDGE

_PRIVATE = [IPv4Network(cidr) for cidr in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")]


def set_uplink(home: Home, subnet: str = "", address: str | None = None) -> None:
    """Gives the subnet that public address, or with none cuts it off. With no subnet, it only connects new ones."""
    with home.edit("lan") as lan:
        uplinks = lan.setdefault("uplinks", {})
        for number, own in enumerate((IPv4Interface(router).network for router in lan["routers"]), 101):
            if any(own.subnet_of(private) for private in _PRIVATE):
                uplinks.setdefault(str(own), f"203.0.113.{number}")
        uplinks |= {subnet: address} if subnet else {}
    rules = {
        "nat hook postrouting priority srcnat": [
            f"ip saddr {own} ip daddr != {own} fib saddr type != local snat to {public}"
            for own, public in uplinks.items()
            if public
        ],
        "filter hook forward priority filter": [
            *(f"ip {side} {own} drop" for own, public in uplinks.items() if not public for side in ("saddr", "daddr")),
            "ct state established,related accept",
            *(f"oifname {BRIDGE} ip daddr {own} drop" for own in uplinks),
        ],
    }
    chains = (
        f"chain c{n} {{\ntype {kind}\n" + "\n".join(lines) + "\n}" for n, (kind, lines) in enumerate(rules.items())
    )
    network.filter_packets(None, "homes", "\n".join(chains))
    if subnet:  # a router forgets its connections with its address
        run(*debian.command(debian.unpacked("usr/sbin/conntrack")), "-D", "-p", "udp", "-s", subnet, check=False)
