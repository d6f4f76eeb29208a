#!/usr/bin/env python3
"""Installed on two gateways. When one stops answering, the other takes the floating IP and the network's default route.

It needs only the standard library, from Python 3.10. While all is well it asks Hetzner's API every five minutes, as a
project has 3,600 requests an hour.
"""

import http.client
import json
import select
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

Json = dict[str, Any]
_API, _HEALTH_PORT, _MISSES = "api.hetzner.cloud", 6444, 3
_ERROR, _UNIT = Path("/run/keelyard-failover-error"), "keelyard-failover.service"


class Refused(Exception):
    """Its arguments are Hetzner's code and message."""


def answers(address: str, port: int, seconds: float = 1) -> bool:
    try:
        socket.create_connection((address, port), seconds).close()
    except OSError:
        return False
    return True


def _within(seconds: float, condition: Callable[[], object]) -> bool:
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(1)
    return bool(result)


class Gateway:
    def __init__(self, settings: Json) -> None:
        self.settings, self.server = settings, int(settings["server"])
        self.has_been_held, self.misses = False, 0
        self.floating, self.network = f"/floating_ips/{settings['floatingId']}", f"/networks/{settings['network']}"

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        link = http.client.HTTPSConnection(_API, timeout=8)
        headers = {"Authorization": f"Bearer {self.settings['token']}", "Content-Type": "application/json"}
        try:
            link.request(method, f"/v1{path}", None if body is None else json.dumps(body), headers)
            answer: Json = json.load(link.getresponse())
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise Refused("no answer", str(error)) from None
        if error_said := answer.get("error") or answer.get("action", {}).get("error"):
            raise Refused(error_said["code"], error_said["message"])
        return answer

    def act(self, path: str, body: Json) -> None:
        action = f"/actions/{self.call('POST', path, body)['action']['id']}"
        _within(30, lambda: self.call("GET", action)["action"]["status"] != "running")

    def look(self) -> tuple[int | None, str | None]:
        """The server that has the floating IP, and where the default route leads."""
        routes = {one["destination"]: one["gateway"] for one in self.call("GET", self.network)["network"]["routes"]}
        return self.call("GET", self.floating)["floating_ip"]["server"], routes.get("0.0.0.0/0")

    def peer_is_fit(self) -> bool:
        self.misses = 0 if answers(self.settings["peer"], _HEALTH_PORT) else self.misses + 1
        return not self.misses

    def may_take_over(self, *, is_alone: bool) -> bool:
        """Not once the stack has gone back to one gateway, nor if it is this one that has lost the private network."""
        selector = f"/servers?per_page=50&label_selector=keelyard/cluster={self.settings['cluster']},keelyard/role"
        if any("keelyard/failover" not in one["labels"] for one in self.call("GET", f"{selector}=gateway")["servers"]):
            return False
        nodes = self.call("GET", f"{selector}!=gateway")["servers"] if is_alone else []
        addresses = [card["ip"] for node in nodes for card in node["private_net"]]
        with ThreadPoolExecutor(50) as pool:
            return not addresses or any(pool.map(lambda address: answers(address, 22), addresses))

    def reconcile(self) -> bool:
        """Returns whether it changed anything. The one that serves goes on serving when the other comes back."""
        (holder, route), own = self.look(), self.settings["address"]
        self.has_been_held |= holder is not None  # until then, the nodes may not have booted
        is_due = holder == self.server or (holder is None and self.settings["isFirst"])
        peer_is_down = self.misses >= _MISSES
        if (holder, route) == (self.server, own) or not (is_due or peer_is_down):
            return False
        if not self.may_take_over(is_alone=peer_is_down and self.has_been_held):
            return False
        # Asked again, and last: after a boot, the misses may date from before this one's private card was up.
        if not is_due and self.peer_is_fit():
            return False
        print("Taking the floating IP and the default route.")
        if holder != self.server:
            try:
                self.act(f"{self.floating}/actions/assign", {"server": self.server})
            except Refused as refusal:
                if refusal.args[0] != "floating_ip_assigned":
                    raise
                self.act(f"{self.floating}/actions/unassign", {})
                self.act(f"{self.floating}/actions/assign", {"server": self.server})
        if route != own:
            if route:
                self.act(f"{self.network}/actions/delete_route", {"destination": "0.0.0.0/0", "gateway": route})
            self.act(f"{self.network}/actions/add_route", {"destination": "0.0.0.0/0", "gateway": own})
        return True

    def show_fitness(self) -> None:
        """The port is open only while this gateway reaches the internet."""
        while True:
            with suppress(OSError):
                if answers(_API, 443, 2):
                    with socket.create_server((self.settings["address"], _HEALTH_PORT)) as listener:
                        while _within(3, lambda: answers(_API, 443, 2)):
                            until = time.monotonic() + 3
                            while select.select([listener], [], [], max(0, until - time.monotonic()))[0]:
                                listener.accept()[0].close()
            time.sleep(1)

    def watch(self) -> None:
        threading.Thread(target=self.show_fitness, daemon=True).start()
        failures, next_look, has_acted = 0, 0.0, False
        while True:
            subprocess.run(
                ["ip", "address", "replace", f"{self.settings['floatingAddress']}/32", "dev", "lo"], check=True
            )
            if (not self.peer_is_fit() and self.misses == _MISSES) or time.monotonic() >= next_look:
                try:
                    has_acted, failures = self.reconcile(), 0
                    _ERROR.unlink(missing_ok=True)
                except Refused as refusal:
                    print(said := ": ".join(refusal.args))
                    _ERROR.write_text(said)
                    failures += 1
                pause = min(2**failures, 60) if failures else 10 if has_acted else 60 if self.misses else 300
                next_look = time.monotonic() + pause
            time.sleep(1)

    def check(self) -> None:
        """A write that changes nothing shows that the token could make the real ones."""
        self.call("PUT", self.floating, {"name": self.call("GET", self.floating)["floating_ip"]["name"]})

    def wait(self) -> None:
        """Until this one could take over, and one of the two serves."""
        if not _within(120, lambda: answers(self.settings["address"], _HEALTH_PORT) and all(self.look())):
            sys.exit(f"After 2 minutes it is not fit, or no gateway has the floating IP. See journalctl -u {_UNIT}.")

    def step_aside(self) -> None:
        def peer_serves() -> bool:
            holder, route = self.look()
            return holder not in (None, self.server) and route == self.settings["peer"]

        if not _within(10, self.peer_is_fit):
            sys.exit(
                "The other gateway can't take over, so this one was left running. Start or rebuild that one first."
            )
        subprocess.run(["systemctl", "stop", _UNIT], check=True)
        has_handed_over = False
        try:
            has_handed_over = _within(60, peer_serves)
        finally:
            # It starts again either way: it takes nothing back, and can serve if the restart never comes.
            subprocess.run(["systemctl", "start", _UNIT], check=True)
        if not has_handed_over:
            sys.exit("The other gateway did not take over, so this one was left running. See `keelyard status`.")


if __name__ == "__main__":
    try:
        getattr(Gateway(json.loads(Path("/var/lib/keelyard/failover.conf").read_text())), sys.argv[1])()
    except Refused as refused:
        sys.exit(f"Hetzner's API said: {': '.join(refused.args)}")
