"""Stands in for `ssh -F CONFIG [OPTION...] ALIAS COMMAND`. Python starts too slowly to be run for each call."""

import re
import socketserver
from pathlib import Path

from ..home import Home
from ..plugins import journal
from ..plugins.plugin import Refused, Resource
from . import machines, sshd


def _options(config: Path, pattern: str) -> list[list[str]]:
    blocks = re.findall(rf"^Host {re.escape(pattern)}\n((?:  .*\n)*)", config.read_text(), re.MULTILINE)
    return [line.split(None, 1) for block in blocks for line in block.splitlines()]


def _refusal(home: Home, config: Path, alias: str) -> str:
    """Logs in to the jump host, if there is one, and then to the machine."""
    known_hosts = (config.parent / "known_hosts").read_text().splitlines()
    jump = dict(_options(config, alias)).get("ProxyJump")
    for hop, pattern in ((jump, f"* !{alias}"), (alias, alias)):
        if not hop:
            continue
        keys = [Path(file).read_text().strip() for name, file in _options(config, pattern) if name == "IdentityFile"]
        known = "".join(line for line in known_hosts if line.startswith(f"{hop} "))
        if refusal := sshd.refusal(home, dict(_options(config, hop))["HostName"], keys, known):
            return refusal
    return ""


def _answer(home: Home, config: Path, alias: str, command: str, script: str) -> str:
    if (said := machines.run_program(home, alias, command)) is not None:
        return said
    data = machines.data_of(script)
    if target := re.search(r"cat >([^' ]+)", command):
        machines.file_on(home, re.findall(r"HostName (\S+)", config.read_text()), target[1]).write_text(script)
        entry = {"operation": "send", "type": "ssh", "name": f"{alias}-{data['STEP']}"}
        journal.note(home, {**entry, "event": "sent", "inputs": {"stdin": script}})
        return ""
    # A step that any control plane may run is the cluster's, not that machine's.
    name = f"{alias}-{data['STEP']}" if "NODE" in data or "ENDPOINT" not in data else data["STEP"]
    inputs = {"stdin": script, "words": data.get("WORDS"), "knownHosts": (config.parent / "known_hosts").read_text()}
    with journal.step(home, "run", Resource("ssh", name), inputs):
        if data["STEP"] == "power-off":
            machines.switch(home, alias, off=True)
        sshd.follow(home, dict(_options(config, alias))["HostName"], data)
        return machines.run(home, script)


def serve(home: Home) -> socketserver.TCPServer:
    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            received = b""
            while received.count(b"\0") < 4:
                if not (part := self.request.recv(1 << 16)):
                    return  # the program has ended
                received += part
            config, alias, command, script, _ = received.decode().split("\0")
            if machines.is_off(home, alias):
                self.request.sendall(f"255\nssh: connect to host {alias} port 22: No route to host".encode())
                return
            if refusal := _refusal(home, Path(config), alias):
                self.request.sendall(f"255\n{refusal}".encode())
                return
            try:
                self.request.sendall(f"0\n{_answer(home, Path(config), alias, command, script)}".encode())
            except Refused as failure:
                self.request.sendall(f"1\n{failure}".encode())

    return _Server(("127.0.0.1", 0), Handler)


class _Server(socketserver.ThreadingTCPServer):
    request_queue_size = 128
