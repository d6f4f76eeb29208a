"""Serves the package repositories and registries."""

import hashlib
import json
import shutil
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from ..home import Home, Record
from . import authority, autoscaler_image, oci


class Server(ThreadingHTTPServer):
    """Answers in the background, over TLS if it is given names."""

    request_queue_size = 128

    def __init__(
        self, home: Home, address: tuple[str, int], handler: type[BaseHTTPRequestHandler], names: tuple[str, ...] = ()
    ) -> None:
        super().__init__(address, handler)
        self.home = home
        if names:
            pair = home.path / f"server-{self.server_port}.pem"
            pair.write_text(authority.issue(names))
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(pair)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def server_bind(self) -> None:
        """The inherited one looks its own name up in DNS."""
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Clients vanish whenever a node loses power."""


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        with (self.server.home.path / "requests.log").open("a") as log:
            print(self.client_address[0], self.headers.get("Host"), format % args, file=log)


class JsonHandler(Handler):
    body = b""

    def answer(self) -> tuple[int, Record]:
        raise NotImplementedError

    def do_POST(self) -> None:
        self.do_GET()

    def do_PUT(self) -> None:
        self.do_GET()

    def do_GET(self) -> None:
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, body = self.answer()
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


class Files(Handler):
    def do_HEAD(self) -> None:
        self._start()

    def do_GET(self) -> None:
        if file := self._start():
            with file.open("rb") as content:
                shutil.copyfileobj(content, self.wfile, 1 << 20)

    def _start(self) -> Path | None:
        host = self.headers.get("Host", "").partition(":")[0]
        faults, address = self.server.home.read("faults"), host + unquote(urlsplit(self.path).path)
        if faults.get("outages", {}).get(host, 0) > time.time():
            self.send_error(503)
            return None
        if self.client_address[0] in faults.get("blocked", {}).get(host, ()):
            self.send_error(403)
            return None
        file = Path(faults["files"][address]) if address in faults.get("files", ()) else self._find(address)
        if not file:
            self.send_error(404)
            return None
        self.send_response(200)
        self.send_header("Content-Length", str(file.stat().st_size))
        if file.parent.name == "manifests":
            self.send_header("Content-Type", oci.MANIFEST_TYPE)
            self.send_header("Docker-Content-Digest", f"sha256:{hashlib.sha256(file.read_bytes()).hexdigest()}")
        self.end_headers()
        return file

    def _find(self, address: str) -> Path | None:
        for folder, prefix in reversed(self.server.home.read("sites").items()):
            file = Path(folder, address.removeprefix(prefix).lstrip("/"))
            if address.startswith(prefix) and ".." not in file.parts and file.is_file():
                return file
        return autoscaler_image.find(address) if address.startswith(autoscaler_image.REPOSITORY) else None
