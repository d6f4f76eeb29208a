"""dnsmasq, as the internet's name server and as each network's DHCP server."""

from collections.abc import Mapping

from ..home import Home
from ..tools import debian
from . import daemons, network


def _dnsmasq(namespace: str | None, *options: str) -> list[str]:
    program = debian.command(debian.unpacked("usr/sbin/dnsmasq"))
    common = ["--keep-in-foreground", "--conf-file=/dev/null", "--pid-file=", "--user=root", "--log-facility=-"]
    return [*network.inside(namespace), *program, *common, "--no-resolv", "--no-hosts", *options]


def serve_names(home: Home, owner: str, records: Mapping[str, str]) -> None:
    """Replaces one owner's records. A name may be a wildcard."""
    with home.edit("names") as names:
        names[owner] = dict(records)
        known = dict.fromkeys(network.SERVICE_NAMES, network.SERVICES)
        for owned in names.values():
            known |= owned
        options = [
            f"--address=/{name}/{address}" if name.startswith("*") else f"--host-record={name},{address}"
            for name, address in sorted(known.items())
        ]
        listen = [f"--listen-address={network.SERVICES}", "--bind-interfaces", "--local=/#/"]
        daemons.keep(home, "dns", _dnsmasq(None, *listen, *options))


def serve_leases(home: Home, name: str, namespace: str | None, *options: str) -> None:
    common = ["--port=0", "--no-ping", "--leasefile-ro", "--dhcp-authoritative", "--dhcp-ignore-clid"]
    hosts = home.path / f"leases-{name}"
    hosts.mkdir(exist_ok=True)
    daemons.keep(home, f"dhcp-{name}", _dnsmasq(namespace, *common, f"--dhcp-hostsdir={hosts}", *options))


def reserve(home: Home, name: str, mac: str, address: str) -> None:
    (home.path / f"leases-{name}" / address).write_text(f"{mac},{address}\n")
