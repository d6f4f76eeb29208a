"""The real Traefik on loopback, started as its manifests say, with a mock of the Kubernetes API that it reads."""

import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from components.addons.files import only
from tools.sandbox.internet import images

_KINDS = {
    "configmaps": "ConfigMap",
    "endpointslices": "EndpointSlice",
    "ingressclasses": "IngressClass",
    "ingresses": "Ingress",
    "nodes": "Node",
    "secrets": "Secret",
    "services": "Service",
}


class _Api(BaseHTTPRequestHandler):
    """It is the Ingresses' backend too: any other path answers with the request's headers."""

    def do_GET(self):
        url = urlsplit(self.path)
        query, kind = parse_qs(url.query), _KINDS.get(url.path.rpartition("/")[2])
        if not kind:
            time.sleep(float(self.headers.get("Wait", 0)))
            self.answer(200, dict(self.headers))
        elif "sendInitialEvents" in query:
            self.answer(422, {})  # the client then lists
        elif "watch" in query:
            self.answer(200, None)
            self.server.ended.wait()
        else:
            version = url.path.split("/", 2)[2].rpartition("/")[0]
            items = [item for item in self.server.objects if item["kind"] == kind]
            self.answer(200, {"apiVersion": version, "kind": f"{kind}List", "items": items})

    def do_PUT(self):
        self.server.status_updates.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer(200, {})

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(b"" if body is None else json.dumps(body).encode())

    def log_message(self, *_):
        pass


def _free_port():
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        return spare.getsockname()[1]


def _backend(port):
    metadata = {"name": "app", "namespace": "default", "labels": {"kubernetes.io/service-name": "app"}}
    endpoints = [{"addresses": ["127.0.0.1"], "conditions": {"ready": True, "serving": True}}]
    return [
        {"kind": "Service", "metadata": metadata, "spec": {"ports": [{"name": "http", "port": 80}]}},
        {
            "kind": "EndpointSlice",
            "metadata": metadata,
            "endpoints": endpoints,
            "ports": [{"name": "http", "port": port}],
        },
    ]


@contextmanager
def running(folder, manifests, ingresses):
    """Yields the URL of its HTTP port, and the bodies of its status updates. The Service `app` is there to lead to."""
    api = ThreadingHTTPServer(("127.0.0.1", 0), _Api)
    api.objects = [*manifests, *_backend(api.server_port), *ingresses]
    api.status_updates, api.ended = [], threading.Event()
    threading.Thread(target=api.serve_forever, daemon=True).start()
    for name, text in only("ConfigMap", manifests)["data"].items():
        (folder / name).write_text(text)
    port = _free_port()
    moved = {
        "--entrypoints.http.address": f"127.0.0.1:{port}",
        "--entrypoints.https.address": "127.0.0.1:0",
        "--entrypoints.health.address": "127.0.0.1:0",
        "--providers.file.directory": folder,
        "--providers.kubernetesingressnginx.endpoint": f"http://127.0.0.1:{api.server_port}",
        "--providers.kubernetesingress.endpoint": f"http://127.0.0.1:{api.server_port}",
    }
    (container,) = only("DaemonSet", manifests)["spec"]["template"]["spec"]["containers"]
    flags = dict(argument.split("=", 1) for argument in container["args"]) | moved
    for variable in container.get("env", ()):
        flags = {flag: str(value).replace(f"$({variable['name']})", variable["value"]) for flag, value in flags.items()}
    with subprocess.Popen([images.traefik(), *(f"{flag}={value}" for flag, value in flags.items())], env={}) as process:
        try:
            yield f"http://127.0.0.1:{port}", api.status_updates
        finally:
            process.kill()
            api.ended.set()
            api.shutdown()
            api.server_close()
