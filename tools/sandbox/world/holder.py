"""The first process of the sandbox's own process, mount and network namespaces.

Everything else runs below it. When it ends, the kernel ends the rest and drops every mount and network.
"""

import os
import threading
from pathlib import Path

from .. import api
from ..api.hetzner import HetznerApi
from ..home import Home
from ..internet import server
from ..shell import run
from . import dns, network


def _build_internet(home: Home) -> None:
    resolver = Path("/etc/resolv.conf").resolve()
    run("mount", "-t", "tmpfs", "-o", "mode=755", "run", "/run")  # hides the host's sockets, its resolver's too
    if not resolver.exists():
        resolver.parent.mkdir(parents=True, exist_ok=True)
        resolver.touch()
    (home.path / "resolv.conf").write_text(f"nameserver {network.SERVICES}\n")
    run("mount", "--bind", home.path / "resolv.conf", resolver)
    network.make_router(None)
    addresses = (network.SERVICES, network.HETZNER_API, network.STRANGER)
    network.ip(None, "link set lo up", *(f"address add {address}/32 dev lo" for address in addresses))
    network.add_bridge(None, network.PUBLIC_BRIDGE, f"{network.PUBLIC_ROUTER}/32")
    network.ip(None, f"route add {network.PUBLIC_RANGE} dev {network.PUBLIC_BRIDGE}")
    # Whichever name server a stack file names, this one answers.
    redirect = f"meta l4proto {{ tcp, udp }} th dport 53 dnat to {network.SERVICES}"
    network.filter_packets(None, "names", f"chain any {{ type nat hook prerouting priority dstnat; {redirect}; }}")
    dns.serve_names(home, "sandbox", {"api.hetzner.cloud": network.HETZNER_API})
    server.Server(home, (network.HETZNER_API, 443), HetznerApi, ("api.hetzner.cloud",))
    server.Server(home, (network.SERVICES, 80), server.Files)
    server.Server(home, (network.SERVICES, 443), server.Files, network.SERVICE_NAMES)


def main() -> None:
    if os.getpid() != 1:
        raise SystemExit("the holder must have namespaces of its own")
    # The API runs programs to make a server. In the process that reaps orphans, it would lose their exit statuses.
    if services := os.fork():
        while os.wait()[0] != services:
            pass
        raise SystemExit("the sandbox's services have ended")
    home = Home.current()
    _build_internet(home)
    api.serve(home)
    (home.path / "ready").touch()
    threading.Event().wait()


if __name__ == "__main__":
    main()
