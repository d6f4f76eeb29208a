"""Namespaces, bridges and cables. All of it is called inside the holder's namespaces."""

from pathlib import Path

from ..shell import run

SERVICES = "192.0.2.1"  # DNS, repositories and registries
SERVICE_NAMES = (
    "deb.debian.org",
    "pkgs.k8s.io",
    "download.docker.com",
    "registry.k8s.io",
    "ghcr.io",
    "quay.io",
    "raw.githubusercontent.com",
    "registry-1.docker.io",
)
HETZNER_API = "192.0.2.2"
STRANGER = "192.0.2.66"  # a source address for what must be refused
PUBLIC_RANGE = "198.51.100.192/26"
PUBLIC_ROUTER = "172.31.1.1"
PUBLIC_BRIDGE = "public"


def ip(namespace: str | None, *commands: str, check: bool = True) -> None:
    """Runs `ip` commands in a namespace; None is the internet's."""
    where = ["-netns", namespace] if namespace else []
    run("ip", *where, *([] if check else ["-force"]), "-batch", "-", stdin="\n".join(commands) + "\n", check=check)


def inside(namespace: str | None) -> list[str]:
    return ["nsenter", f"--net=/run/netns/{namespace}"] if namespace else []


def exists(namespace: str) -> bool:
    return Path("/run/netns", namespace).exists()


def add_namespace(name: str) -> None:
    ip(None, f"netns add {name}")
    ip(name, "link set lo up")


def make_router(namespace: str | None) -> None:
    settings = {
        "ipv4/ip_forward": 1,
        "ipv4/conf/all/send_redirects": 0,
        "ipv4/conf/default/send_redirects": 0,
        "ipv4/conf/all/rp_filter": 0,
        "ipv4/conf/default/rp_filter": 0,
        "bridge/bridge-nf-call-iptables": 0,
    }
    script = "".join(f"[ ! -e {name} ] || echo {value} >{name}\n" for name, value in settings.items())
    run(*inside(namespace), "sh", "-e", stdin=f"cd /proc/sys/net\n{script}")


def add_bridge(namespace: str | None, name: str, address: str) -> None:
    # A fixed MAC, or the bridge borrows one from a machine that may leave.
    ip(namespace, f"link add {name} address 02:00:00:00:00:01 type bridge mcast_snooping 0", f"link set {name} up")
    ip(namespace, f"address add {address} dev {name}")


def plug(namespace: str | None, bridge: str, cable: str, far_end: str, *, isolated: bool = False) -> None:
    """Connects a bridge to an interface that is described as `ip link` would: `eth0 netns 1234`."""
    ip(namespace, f"link del {cable}", check=False)
    ip(namespace, f"link add {cable} type veth peer name {far_end}", f"link set {cable} master {bridge} up")
    if isolated:
        ip(namespace, f"link set {cable} type bridge_slave isolated on")


def mac(prefix: str, address: str) -> str:
    return ":".join([prefix, *(f"{int(octet):02x}" for octet in address.split("."))])


def filter_packets(namespace: str | None, table: str, chains: str) -> None:
    """Replaces one nftables table in a single transaction."""
    rules = f"table ip {table}\ndelete table ip {table}\ntable ip {table} {{\n{chains}\n}}\n"
    run(*inside(namespace), "nft", "-f", "-", stdin=rules)
