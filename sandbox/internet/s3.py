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


def _answers(address: str) -> bool:
    with socket.socket() as link:
        return link.connect_ex((address, PORT)) == 0


def serve_s3(home: Home, address: str = str(network.SERVICES)) -> None:
    folder = home.path / "s3"
    folder.mkdir(exist_ok=True)
    user = {
        "name": "sandbox",
        "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}],
        "actions": ["Admin"],
    }
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    options = [f"-dir={folder}", f"-ip={address}", f"-ip.bind={address}", "-master.telemetry=false"]
    options += ["-master.volumeSizeLimitMB=64", "-volume.max=100"]
    daemons.keep(
        home, "s3", [program(), "server", *options, "-s3", f"-s3.port={PORT}", f"-s3.config={folder}/users.json"]
    )
    daemons.wait_for(lambda: _answers(address), "the S3 server (see s3.log)", seconds=90)
    with home.edit("s3") as record:
        record["endpoint"] = f"http://{address}:{PORT}"
