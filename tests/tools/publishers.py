"""A registry, a git server and a package repository in one HTTPS server on loopback."""

import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from tools.sandbox.internet import authority

_PAGE = 2


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = {name: value for name, (value,) in parse_qs(url.query).items()}
        if url.path == "/token":
            self.answer(200, json.dumps({"token": f"{query['service']}/{query['scope']}"}))
        elif url.path.startswith("/v2/"):
            self.list_tags(url.path.removeprefix("/v2/").removesuffix("/tags/list"), query.get("last", ""))
        else:
            self.answer(200 if url.path in self.server.files else 404, self.server.files.get(url.path, ""))

    def list_tags(self, name, last):
        """As the OCI distribution spec has it: in pages, and in the order of text. A token is for one repository."""
        scope = f"repository:{name}:pull"
        if self.headers["Authorization"] != f"Bearer mock/{scope}":
            realm = f"https://{self.headers['Host']}/token"
            self.answer(401, "", {"WWW-Authenticate": f'Bearer realm="{realm}",service="mock",scope="{scope}"'})
        elif name not in self.server.images:
            self.answer(429, "")
        else:
            tags = sorted(tag for tag in self.server.images[name] if tag > last)
            more = {"Link": f'</v2/{name}/tags/list?last={tags[_PAGE - 1]}>; rel="next"'} if tags[_PAGE:] else {}
            self.answer(200, json.dumps({"name": name, "tags": tags[:_PAGE]}), more)

    def answer(self, status, body, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder, images, files):
    """Yields its host and port. `images` maps repositories to tags, and `files` paths to texts."""
    server, context = ThreadingHTTPServer(("127.0.0.1", 0), _Handler), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    (folder / "server.pem").write_text(authority.issue(["127.0.0.1"]))
    context.load_cert_chain(folder / "server.pem")
    server.socket, server.images, server.files = context.wrap_socket(server.socket, server_side=True), images, files
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield f"127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()
