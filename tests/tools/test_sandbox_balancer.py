"""The stand-in's balancer, on real HAProxy, with this machine as its one target."""

import http.client
import socket
import ssl
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.stack import eventually
from tools.sandbox.hetzner import balancers
from tools.sandbox.hetzner.project import Project
from tools.sandbox.home import Home
from tools.sandbox.internet import authority
from tools.sandbox.world import daemons

pytestmark = pytest.mark.long


class Page(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.send_response(204)
        self.end_headers()


def connect(port, name=None):
    link = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
    link.connect()
    if name:
        link.sock = ssl.create_default_context(cafile=authority.certificate()).wrap_socket(
            link.sock, server_hostname=name
        )
    return link


def answers(link):
    try:
        link.request("GET", "/")
        response = link.getresponse()
        return (response.status, response.read()) == (204, b"")
    except OSError:
        return False


def answers_anew(port, name=None):
    with closing(connect(port, name)) as link:
        return answers(link)


@pytest.fixture
def serve(tmp_path_factory, monkeypatch):
    """Saves the balancer's one service, and gives its port."""
    monkeypatch.setattr("tools.sandbox.world.network.inside", lambda namespace: [])
    home, page = Home(tmp_path_factory.mktemp("lb")), ThreadingHTTPServer(("127.0.0.1", 0), Page)
    threading.Thread(target=page.serve_forever).start()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    items = {
        "1": {"kind": "LoadBalancer", "loadBalancerType": "lb11"},
        "2": {"kind": "LoadBalancerTarget", "loadBalancerId": "1", "labelSelector": ""},
        "3": {"kind": "Server", "networks": [{"ip": "127.0.0.1"}]},
        "4": {"kind": "ManagedCertificate", "domainNames": ["example.com", "*.example.com"]},
        "5": {"kind": "ManagedCertificate", "domainNames": ["example.org", "*.example.org"]},
    }
    project = Project({"items": {id: {"id": id, **item} for id, item in items.items()}})

    def save(protocol, *certificates):
        check = {"protocol": "tcp", "port": page.server_port, "interval": 3, "timeout": 2, "retries": 1}
        service = {"kind": "LoadBalancerService", "id": "6", "loadBalancerId": "1", "protocol": protocol}
        service |= {"listenPort": port, "destinationPort": page.server_port, "healthCheck": check}
        project.items["6"] = service | {"http": {"certificates": certificates}}
        balancers.converge(home, project, project.items["6"])
        return port

    yield save
    daemons.stop(home, "service-6")
    page.shutdown()
    page.server_close()


def test_certificates_are_picked_by_name_and_change_under_an_open_connection(serve):
    port = serve("https", 4)
    eventually(lambda: answers_anew(port, "a.example.com"), 30)
    with closing(connect(port, "example.com")) as lasting:
        for certificates in ((4, 5), (4,), (4, 5), (5,)):
            serve("https", *certificates)
            assert answers(lasting)
            for id, name in ((4, "a.example.com"), (5, "a.example.org")):
                if id in certificates:
                    assert answers_anew(port, name)
                else:
                    with pytest.raises(ssl.SSLCertVerificationError, match="Hostname mismatch"):
                        connect(port, name)


def test_a_tcp_port_is_passed_on(serve):
    port = serve("tcp")
    assert eventually(lambda: answers_anew(port), 30)
