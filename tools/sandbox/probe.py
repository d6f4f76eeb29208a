"""Clients that run inside the sandbox until their standard input closes, and then report as JSON.

One writes numbered ConfigMaps through the API, one asks the cluster's DNS, and each of the others fetches a page
through ingress.
"""

import base64
import ctypes
import json
import os
import select
import socket
import ssl
import sys
import tempfile
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

import yaml

from .home import Home, Record
from .nodes.machine import Machine
from .world import daemons

_PAUSE = 0.2
_PATIENCE = 2
_DNS_ADDRESS = "10.96.0.10"  # in the default range of Services
_DNS_QUESTION = b"KY\1\0\0\1\0\0\0\0\0\0\x0akubernetes\7default\3svc\7cluster\5local\0\0\1\0\1"


@cache
def _connection(text: str) -> tuple[str, ssl.SSLContext]:
    kubeconfig = yaml.safe_load(text)
    cluster, user = kubeconfig["clusters"][0]["cluster"], kubeconfig["users"][0]["user"]
    context = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    with tempfile.NamedTemporaryFile() as pair:
        pair.write(base64.b64decode(user["client-certificate-data"]) + base64.b64decode(user["client-key-data"]))
        pair.flush()
        context.load_cert_chain(pair.name)
    return cluster["server"], context


def _writer(prefix: str) -> Callable[[int], object]:
    def write(number: int) -> None:
        # The sandbox empties the file for a moment as it rewrites it.
        while not (text := Path(os.environ["KUBECONFIG"]).read_text()):
            time.sleep(0.01)
        server, context = _connection(text)
        body = json.dumps({"metadata": {"name": f"{prefix}-{number}", "labels": {"probe": prefix}}}).encode()
        url = f"{server}/api/v1/namespaces/default/configmaps"
        request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
        urllib.request.urlopen(request, timeout=_PATIENCE, context=context).close()

    return write


def _fetcher(url: str) -> Callable[[int], object]:
    context = ssl.create_default_context()
    return lambda _: urllib.request.urlopen(url, timeout=_PATIENCE * 2, context=context).close()


def _socket_in(pid: int) -> socket.socket:
    """Opens a UDP socket in that process's network. Only the calling thread moves there."""
    with Path(f"/proc/{pid}/ns/net").open("rb") as namespace:
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
            raise OSError(ctypes.get_errno(), "setns failed")
    return socket.socket(type=socket.SOCK_DGRAM)


def _resolver(home: Home) -> Callable[[int], object]:
    """Asks from every node at once, and needs half of them to get the answer: one that restarts can ask nothing."""

    def resolve(_: int) -> None:
        names = (path.name for path in home.path.glob("machines/*") if (path / "pid").exists())
        processes = [Machine(home, name).process for name in names if "gateway" not in name]
        with ExitStack() as opened:
            waiting = []
            for one in filter(daemons.alive, processes):
                with suppress(FileNotFoundError, ProcessLookupError):  # it has just stopped
                    waiting.append(opened.enter_context(_socket_in(one["pid"])))
            needed, deadline = (len(waiting) + 1) // 2, time.monotonic() + _PATIENCE
            for link in waiting:
                with suppress(OSError):
                    link.sendto(_DNS_QUESTION, (_DNS_ADDRESS, 53))
            while needed > 0:
                if not (answered := select.select(waiting, [], [], max(0, deadline - time.monotonic()))[0]):
                    raise TimeoutError("DNS gave no answer")
                needed -= sum(any(link.recv(512)[6:8]) for link in answered)  # its count of answers

    return resolve


def _repeat(attempt: Callable[[int], object], stop: threading.Event, report: Record) -> None:
    report.update(succeeded=[], failures=[], longestGap=0.0)
    last_success, number = time.monotonic(), 0
    while not stop.wait(_PAUSE):
        number += 1
        try:
            attempt(number)
        except OSError as error:
            report["failures"].append(f"{time.strftime('%T', time.gmtime())} {error}")
        else:
            report["succeeded"].append(number)
            report["longestGap"] = max(report["longestGap"], round(time.monotonic() - last_success, 1))
            last_success = time.monotonic()
    report["longestGap"] = max(report["longestGap"], round(time.monotonic() - last_success, 1))


def main(prefix: str, *urls: str) -> None:
    """The first URL's client is `ingress`. Any more are numbered from 1."""
    fetchers = {f"ingress{number or ''}": _fetcher(url) for number, url in enumerate(urls) if url}
    clients = {"api": _writer(prefix), "dns": _resolver(Home.current()), **fetchers}
    stop, reports = threading.Event(), {name: Record() for name in clients}
    threads = [threading.Thread(target=_repeat, args=(client, stop, reports[name])) for name, client in clients.items()]
    for thread in threads:
        thread.start()
    print("started", flush=True)
    sys.stdin.read()
    stop.set()
    for thread in threads:
        thread.join()
    print(json.dumps(reports))


if __name__ == "__main__":
    main(*sys.argv[1:])
