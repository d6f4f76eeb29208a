"""Beside a cloud, each subnet of the LAN is a home behind a NAT, with no port open. Only the admin gets in."""

from ipaddress import IPv4Interface

from ..home import Home
from ..shell import run
from ..tools import debian
from ..world import network

_BRIDGE = "lan"


def set_uplink(home: Home, subnet: str = "", address: str | None = None) -> None:
    """Gives the subnet that public address, or with none cuts it off. With no subnet, it only connects new ones."""
    with home.edit("lan") as lan:
        uplinks = lan.setdefault("uplinks", {})
        for number, router in enumerate(lan["routers"], 101):
            uplinks.setdefault(str(IPv4Interface(router).network), f"203.0.113.{number}")
        uplinks |= {subnet: address} if subnet else {}
    sources = [
        f"ip saddr {own} oifname {network.PUBLIC_BRIDGE} snat to {public}" for own, public in uplinks.items() if public
    ]
    cuts = [f"ip {side} {own} drop" for own, public in uplinks.items() if not public for side in ("saddr", "daddr")]
    chains = {
        "nat hook postrouting priority srcnat": sources,
        "filter hook forward priority filter": [
            *cuts,
            "ct state established,related accept",
            f"oifname {_BRIDGE} drop",
        ],
    }
    text = (
        f"chain c{n} {{\ntype {kind}\n" + "\n".join(rules) + "\n}" for n, (kind, rules) in enumerate(chains.items())
    )
    network.filter_packets(None, "homes", "\n".join(text))
    if subnet:  # a router forgets its connections with its address
        run(*debian.command(debian.unpacked("usr/sbin/conntrack")), "-D", "-p", "udp", "-s", subnet, check=False)
