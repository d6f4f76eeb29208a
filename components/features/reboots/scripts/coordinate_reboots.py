#!/usr/bin/env python3
"""Installed on each control plane. In the window it lets the nodes that ask for it reboot, drained and one at a time.

It never picks its own node: another control plane does. It needs only the standard library, from Python 3.10.
"""

import datetime as dt
import http.client
import json
import ssl
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

Json = dict[str, Any]
WANTED, GRANTED, SKIPPED = (f"keelyard/reboot-{word}" for word in ("wanted", "granted", "skipped"))
CORDONED, ROLE = "keelyard/cordoned", "node-role.kubernetes.io/control-plane"
_NO_CONTROLLER = "declare no controller"  # in kubectl's refusal, which names the pods
_LEASE = ("lease", "-n", "kube-system", "keelyard-maintenance")
_LEASE_SECONDS, _GRANT_SECONDS, _BOOT_SECONDS, _SKIP_SECONDS = 120, 90, 900, 3600


def is_open(window: Json, now: dt.datetime) -> bool:
    local = now.astimezone(dt.timezone.utc if window["zone"] == "UTC" else ZoneInfo(window["zone"]))  # noqa: UP017
    minute = local.weekday() * 1440 + local.hour * 60 + local.minute
    return any((minute - day * 1440 - window["start"]) % (7 * 1440) < window["minutes"] for day in window["days"])


def _notes(node: Json) -> Json:
    return dict(node["metadata"].get("annotations", {}))


def _is_ready(item: Json) -> bool:
    return any(one["type"] == "Ready" and one["status"] == "True" for one in item["status"].get("conditions", ()))


def has_returned(node: Json) -> bool:
    return _notes(node).get(CORDONED) == "reboot" and not {GRANTED, WANTED} <= _notes(node).keys() and _is_ready(node)


def can_spare(name: str, members: dict[str, bool]) -> bool:
    """`members` tells whether each is healthy."""
    others = [is_healthy for member, is_healthy in members.items() if member != name]
    return all(others) and 2 * len(others) > len(members)


def choose(nodes: Sequence[Json], members: Callable[[], dict[str, bool]], own: str, now: float) -> str | None:
    """A node that Keelyard drained and that is not back stops all others, as the update may be what broke it."""
    for node in () if any(CORDONED in _notes(node) for node in nodes) else nodes:
        name, skipped = node["metadata"]["name"], _notes(node).get(SKIPPED, "").partition(" ")[0]
        rests = skipped.isdigit() and now < int(skipped) + _SKIP_SECONDS
        asks = WANTED in _notes(node) and _is_ready(node) and not node["spec"].get("unschedulable")
        if (
            asks
            and name != own
            and not rests
            and (ROLE not in node["metadata"]["labels"] or can_spare(name, members()))
        ):
            return str(name)
    return None


def _ask_etcd(url: str, method: str, path: str) -> Json:
    context, pki = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "/etc/kubernetes/pki/etcd"
    context.load_verify_locations(f"{pki}/ca.crt")
    context.load_cert_chain(f"{pki}/healthcheck-client.crt", f"{pki}/healthcheck-client.key")
    link = http.client.HTTPSConnection(urlsplit(url).netloc, timeout=5, context=context)
    try:
        link.request(method, path, "{}" if method == "POST" else None)
        return dict(json.load(link.getresponse()))
    except (OSError, ValueError, http.client.HTTPException):
        return {}


def etcd_members() -> dict[str, bool]:
    """Empty if etcd doesn't answer, which spares nobody."""
    return {
        one.get("name", ""): any(
            _ask_etcd(u, "GET", "/health").get("health") == "true" for u in one.get("clientURLs", ())
        )
        for one in _ask_etcd("https://127.0.0.1:2379", "POST", "/v3/cluster/member/list").get("members", ())
    }


class Coordinator:
    def __init__(self, settings: Json) -> None:
        self.settings, self.identity = settings, f"the reboot window, on {settings['node']}"

    def kubectl(self, *words: str, stdin: str = "", check: bool = True) -> "subprocess.CompletedProcess[str]":
        command = ["kubectl", "--kubeconfig", self.settings["kubeconfig"], *words]
        return subprocess.run(command, input=stdin, text=True, capture_output=True, timeout=45, check=check)

    def get(self, *words: str) -> Json:
        return dict(json.loads(self.kubectl("get", *words, "-o", "json").stdout))

    def patch(self, name: str, notes: Json, labels: Json | None = None, **spec: object) -> None:
        patch = {"metadata": {"annotations": notes, "labels": labels or {}}, "spec": spec}
        self.kubectl("patch", "node", name, "-p", json.dumps(patch))

    def hold(self, seconds: int = _LEASE_SECONDS, *, anew: bool = False) -> bool:
        """Takes, renews or, with 1 second, gives up the Lease. The API refuses if it has changed meanwhile."""
        lease, now = self.get(*_LEASE), dt.datetime.now(dt.timezone.utc)  # noqa: UP017
        if (spec := lease["spec"]).get("holderIdentity") != self.identity:
            renewed = dt.datetime.strptime(spec["renewTime"], "%Y-%m-%dT%H:%M:%S.%f%z")
            if not anew or (now - renewed).total_seconds() < spec["leaseDurationSeconds"]:
                return False
        spec.update(holderIdentity=self.identity, renewTime=f"{now:%FT%T.%fZ}", leaseDurationSeconds=seconds)
        self.kubectl("replace", "--validate=false", "-f", "-", stdin=json.dumps(lease))
        return True

    def wait(self, seconds: float, condition: Callable[[], object]) -> bool:
        """The API may be away for a moment while a control plane goes."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            try:
                if not self.hold():
                    raise RuntimeError("Another has taken the Lease.")
                if condition():
                    return True
            except subprocess.SubprocessError as error:
                print(getattr(error, "stderr", error))
            time.sleep(2)
        return False

    def ingress_pods(self, name: str) -> list[Json]:
        return list(
            self.get("pods", "-A", "-l", "keelyard/role=ingress", f"--field-selector=spec.nodeName={name}")["items"]
        )

    def let_pods_back(self, name: str) -> None:
        is_paused = self.get("node", name)["metadata"]["labels"].get("keelyard/ingress") == "paused"
        self.patch(
            name, {CORDONED: None, GRANTED: None}, {"keelyard/ingress": "true"} if is_paused else {}, unschedulable=None
        )
        if is_paused:
            self.wait(180, lambda: any(map(_is_ready, self.ingress_pods(name))))

    def reboot(self, name: str) -> None:
        said, forced = [""], self.settings["forceDrain"]
        # The selector passes over a probe pod that a run has left, which has no controller.
        flags = ["--ignore-daemonsets", "--delete-emptydir-data", "--pod-selector=!keelyard/verify", "--timeout=20s"]
        if forced is True or name in (forced or ()):
            flags.append("--force")

        def has_ended() -> bool:
            """Tells whether the node is empty, or has a pod that would not come back."""
            ran = self.kubectl("drain", name, *flags, check=False)
            for line in ran.stderr.splitlines():
                if "will retry" in line or _NO_CONTROLLER in line or len(said) == 1:
                    said.append(line)
            return ran.returncode == 0 or _NO_CONTROLLER in ran.stderr

        print(f"Draining {name}.")
        self.patch(name, {CORDONED: "reboot", SKIPPED: None}, unschedulable=True)
        labels, why = self.get("node", name)["metadata"]["labels"], ""
        if not self.wait(self.settings["drainSeconds"], has_ended) or _NO_CONTROLLER in said[-1]:
            why = f"It could not be drained: {said[-1][:300]}"
        elif labels.get("keelyard/ingress") == "true":
            self.patch(name, {}, {"keelyard/ingress": "paused"})
            self.wait(60, lambda: not self.ingress_pods(name))
        if not why and ROLE in labels and not self.wait(30, lambda: can_spare(name, etcd_members())):
            why = "Another member of etcd was not healthy."
        if why:
            self.patch(name, {SKIPPED: f"{time.time():.0f} {why}"})
        else:
            print(f"{name} may reboot.")
            self.patch(name, {GRANTED: f"{time.time() + _GRANT_SECONDS:.0f}"})
        if self.wait(_BOOT_SECONDS, lambda: has_returned(self.get("node", name))):
            self.let_pods_back(name)

    def work(self) -> tuple[list[str], str | None]:
        """The nodes that came back with nobody waiting for them, and the next to reboot."""
        nodes, now = self.get("nodes")["items"], dt.datetime.now(dt.timezone.utc)  # noqa: UP017
        chosen = choose(nodes, etcd_members, self.settings["node"], now.timestamp())
        returned = [node["metadata"]["name"] for node in nodes if has_returned(node)]
        return returned, chosen if is_open(self.settings["window"], now) else None

    def take_a_turn(self) -> None:
        if not any(self.work()) or not self.hold(anew=True):
            return
        try:
            returned, chosen = self.work()
            for name in returned:
                self.let_pods_back(name)
            if chosen:
                self.reboot(chosen)
        finally:
            self.hold(1)


def main(settings: str) -> None:
    coordinator = Coordinator(json.loads(Path(settings).read_text()))
    while True:
        try:
            coordinator.take_a_turn()
        except (subprocess.SubprocessError, RuntimeError) as error:
            print(getattr(error, "stderr", None) or error)
        time.sleep(10 if is_open(coordinator.settings["window"], dt.datetime.now().astimezone()) else 120)


if __name__ == "__main__":
    main(sys.argv[1])
