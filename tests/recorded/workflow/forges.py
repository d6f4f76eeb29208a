"""A real Gitea, and a mock of GitHub's API, each on loopback with one open pull request."""

import json
import socket
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import requests

from tests.support.stack import eventually
from tools.sandbox.tools import conda


@dataclass
class Forge:
    api: str
    token: str
    repository = "owner/stacks"

    def call(self, method, path, **body):
        response = requests.request(
            method, self.api + path, json=body or None, headers={"Authorization": f"token {self.token}"}, timeout=30
        )
        response.raise_for_status()
        return response.json()

    def comments(self):
        return [
            comment["body"] for comment in self.call("GET", f"/repos/{self.repository}/issues/1/comments?per_page=999")
        ]


def _listens(port):
    with socket.socket() as link:
        return link.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def gitea(folder):
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    (folder / "app.ini").write_text(
        f"I_AM_BEING_UNSAFE_RUNNING_AS_ROOT=true\nWORK_PATH={folder}\n[security]\nINSTALL_LOCK=true\n[database]\nDB_TYPE=sqlite3\n"
        f"[server]\nHTTP_ADDR=127.0.0.1\nHTTP_PORT={port}\nDISABLE_SSH=true\nOFFLINE_MODE=true\n[cron.update_checker]\nENABLED=false\n"
    )
    program = [conda.install("gitea", "1.25", dependencies=False) / "bin/gitea", "--config", folder / "app.ini"]
    options = {"env": {"HOME": str(folder), "PATH": "/usr/bin:/bin", "USER": "gitea"}, "cwd": folder}
    subprocess.run([*program, "migrate"], check=True, capture_output=True, **options)
    user = [
        "admin",
        "user",
        "create",
        "--username=owner",
        "--email=owner@example.com",
        "--random-password",
        "--access-token",
    ]
    made = subprocess.run(
        [*program, *user, "--must-change-password=false"], check=True, capture_output=True, text=True, **options
    )
    with subprocess.Popen([*program, "web"], stdout=subprocess.DEVNULL, **options) as server:
        try:
            eventually(lambda: _listens(port))
            token = next(line for line in made.stdout.splitlines() if "Access token" in line).split()[-1]
            forge = Forge(f"http://127.0.0.1:{port}/api/v1", token)
            forge.call("POST", "/user/repos", name="stacks", auto_init=True, default_branch="main")
            forge.call("POST", "/repos/owner/stacks/contents/file", content="eAo=", new_branch="edit")
            forge.call("POST", "/repos/owner/stacks/pulls", head="edit", base="main", title="An edit")
            yield forge
        finally:
            server.kill()


class _GitHub(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self):
        comments, url = self.server.comments, urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        status, reply, headers = 200, {}, {}
        if self.headers["Authorization"] != "token workflow-token" or url.path == "/user":
            status = 403
        elif len(body.get("body", "")) > 65536:
            status = 422
        elif self.command == "GET":
            page, size = (int(parse_qs(url.query).get(name, [1])[0]) for name in ("page", "per_page"))
            reply = comments[(page - 1) * size : page * size]
            if page * size < len(comments):
                headers["Link"] = (
                    f'<http://{self.headers["Host"]}{url.path}?per_page={size}&page={page + 1}>; rel="next"'
                )
        elif self.command == "POST":
            comments.append({"id": len(comments), "user": {"login": "github-actions[bot]"}, **body})
        elif (comment := comments[int(url.path.rpartition("/")[2])])["user"]["login"] == "github-actions[bot]":
            comment.update(body)
        else:
            status = 403
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_PATCH = answer


@contextmanager
def github(earlier_comments):
    with HTTPServer(("127.0.0.1", 0), _GitHub) as server:
        server.comments = [
            {"id": index, "user": {"login": "someone"}, "body": body} for index, body in enumerate(earlier_comments)
        ]
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield Forge(f"http://127.0.0.1:{server.server_port}", "workflow-token")
        finally:
            server.shutdown()
