"""The real script and curl, against a server on loopback that demands the operator's certificate as the API does."""

import json
import ssl
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from components.kubeadm import certificates
from components.kubeadm.identity import Identity
from components.ssh import script
from tests.support.shell import step

from .test_findings import ACCESS

REFUSAL = "error trying to reach service: dial tcp 10.0.1.2:10250: connect: connection refused"


class _Api(BaseHTTPRequestHandler):
    def do_GET(self):
        node = self.path.removeprefix("/api/v1/nodes/").removesuffix("/proxy/healthz")
        if node == "silent":
            self.server.has_ended.wait()
            return
        is_healthy = node.startswith("healthy-")
        body = "ok" if is_healthy else json.dumps({"kind": "Status", "message": REFUSAL, "code": 503}, indent=2)
        self.send_response(200 if is_healthy else 503)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())


@pytest.fixture
def api(tmp_path):
    identity = Identity.generate()
    (tmp_path / "pair.pem").write_text("".join(certificates.server(identity.pair("ca"), "api", "127.0.0.1")))
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cadata=identity.pair("ca").certificate)
    context.load_cert_chain(tmp_path / "pair.pem")
    context.verify_mode = ssl.CERT_REQUIRED
    with ThreadingHTTPServer(("127.0.0.1", 0), _Api) as server:
        server.socket, server.has_ended = context.wrap_socket(server.socket, server_side=True), threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"https://127.0.0.1:{server.server_port}", identity
        server.has_ended.set()
        server.shutdown()


def unreached(folder, url, identity, *nodes):
    access = replace(ACCESS, operator=identity.operator_kubeconfig("dev", url))
    data = {"ENDPOINT": url, "KUBELETS": nodes, "INGRESS_ADDRESS": "", **access.for_curl()}
    result = step(folder, [], script.source("live/health/scripts/paths.sh"), **data)
    assert result.status == 0, result.stderr
    return dict(line.split("\t") for line in result.stdout.splitlines())


def test_only_the_kubelets_that_fail_are_named_with_the_reason(tmp_path, api):
    found = unreached(tmp_path, *api, "healthy-1", "closed", "silent", "healthy-2")
    assert found.keys() == {"closed", "silent"}
    assert found["closed"] == f"HTTP 503 {REFUSAL}"
    assert "timed out" in found["silent"]


def test_an_api_of_another_cluster_is_not_believed(tmp_path, api):
    assert "certificate" in unreached(tmp_path, api[0], Identity.generate(), "healthy-1")["healthy-1"]


def test_a_stack_without_nodes_asks_nothing(tmp_path, api):
    assert unreached(tmp_path, *api) == {}
