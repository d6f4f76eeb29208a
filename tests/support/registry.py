"""A registry that demands a login, and whose CA no node knows. It has the sandbox's images of Docker Hub."""

import base64
import hashlib
import ssl
import sys
import tempfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

from components.kubeadm import certificates
from tools.sandbox.internet import images, oci
from tools.sandbox.world.network import SERVICES

from .stack import ROOT

PORT = 5000
HOST = f"{SERVICES}:{PORT}"


class _Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        file = self.server.root / unquote(urlsplit(self.path).path).lstrip("/")
        login = base64.b64encode(self.server.login.read_bytes()).decode()
        status = 401 if self.headers.get("Authorization") != f"Basic {login}" else 200 if file.is_file() else 404
        content = file.read_bytes() if status == 200 else b""
        self.send_response(status)
        self.send_header("WWW-Authenticate", 'Basic realm="private"')
        self.send_header("Content-Type", oci.MANIFEST_TYPE)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Docker-Content-Digest", f"sha256:{hashlib.sha256(content).hexdigest()}")
        self.end_headers()
        self.wfile.write(content * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def serve(folder):
    server = ThreadingHTTPServer((SERVICES, PORT), _Registry)
    server.root, server.login = images.addon_images() / "registry-1.docker.io", Path(folder, "login")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(Path(folder, "pair.pem"))
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.handle_error = lambda *_: None  # a node that lacks the CA hangs up
    server.serve_forever()


@contextmanager
def running(cluster):
    """Inside the sandbox, until that goes down. Yields its CA, and the file that holds its `user:password`."""
    authority = certificates.authority("private")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pair.pem").write_text("".join(certificates.server(authority, "registry", SERVICES)))
        Path(folder, "login").write_text("nobody:yet")
        program = f"import sys; sys.path[0] = {str(ROOT)!r}; from {__name__} import serve; serve({folder!r})"
        cluster.start(sys.executable, "-c", program)
        yield authority.certificate, Path(folder, "login")
