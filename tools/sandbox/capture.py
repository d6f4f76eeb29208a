"""Listens on the sandbox's internet until its standard input closes, and reports as JSON: `capture TEXT`."""

import json
import select
import socket
import sys
from collections import Counter

from .lan import layout
from .world import network

_EVERY_PROTOCOL, _UDP = 3, 17


def main(text: str) -> None:
    seen: Counter[str] = Counter()
    with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(_EVERY_PROTOCOL)) as tap:
        print("started", flush=True)
        while sys.stdin not in select.select([tap, sys.stdin], [], [])[0]:
            packet, (interface, *_) = tap.recvfrom(1 << 16)
            # A bridge itself gets only what is for its router, so on the LAN that is what leaves a site.
            if interface not in (network.PUBLIC_BRIDGE, layout.BRIDGE):
                continue
            seen["plain"] += text.encode() in packet
            if packet[0] == 0x45 and packet[9] == _UDP:
                ports = (int.from_bytes(packet[start : start + 2]) for start in (20, 22))
                seen.update(f"udp {port}" for port in {*ports} & {8472, 51820, 51825})
    print(json.dumps(+seen))


if __name__ == "__main__":
    main(*sys.argv[1:])
