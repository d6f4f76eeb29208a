"""A real S3 server, SeaweedFS, for stack files that back up to one."""

import json
import socket

from ..home import Home
from ..tools import conda
from ..world import daemons, network

PORT = 8333
ENDPOINT = f"http://{network.SERVICES}:{PORT}"
ACCESS_KEY, SECRET_KEY = "sandbox-access-key", "sandbox-secret-key"


def program() -> str:
    return str(conda.install("seaweedfs", "4.18", dependencies=False) / "bin/weed")


def _answers() -> bool:
    with socket.socket() as link:
        return link.connect_ex((network.SERVICES, PORT)) == 0


def serve_s3(home: Home) -> None:
    folder = home.path / "s3"
    folder.mkdir(exist_ok=True)
    user = {
        "name": "sandbox",
        "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}],
        "actions": ["Admin"],
    }
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    options = [f"-dir={folder}", f"-ip={network.SERVICES}", "-master.volumeSizeLimitMB=64", "-volume.max=100"]
    daemons.keep(
        home, "s3", [program(), "server", *options, "-s3", f"-s3.port={PORT}", f"-s3.config={folder}/users.json"]
    )
    daemons.wait_for(_answers, "the S3 server (see s3.log)", seconds=90)
