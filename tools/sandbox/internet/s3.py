"""A real S3 server, SeaweedFS, for stack files that back up to one."""

import json
import socket

from .. import cache
from ..home import Home
from ..tools import conda
from ..world import daemons, network

PORT = 8333
ENDPOINT = f"http://{network.SERVICES}:{PORT}"
ACCESS_KEY, SECRET_KEY = "sandbox-access-key", "sandbox-secret-key"


def program() -> str:
    # Once it holds an object, this version stalls every write until 15 s after its start (seaweedfs/seaweedfs#8777).
    return str(conda.install("seaweedfs", "4.18", dependencies=False) / "bin/weed")


def _answers(address: str) -> bool:
    with socket.socket() as link:
        return link.connect_ex((address, PORT)) == 0


def _own_sockets(home: Home) -> list[str]:
    """SeaweedFS's parts talk through sockets in /tmp, named by port alone. Two servers must not share any."""
    first = 10000 + int(cache.digest(str(home.path)), 16) % 2000 * 4  # each part's gRPC port is 10000 higher
    parts = ("master.port", "volume.port", "filer.port", "s3.port.grpc")
    # The S3 port is fixed, so its socket moves into the sandbox's home, where the server runs.
    return [*(f"-{part}={port}" for port, part in enumerate(parts, first)), "-s3.localSocket=s3/s3.sock"]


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
    options += ["-master.volumeSizeLimitMB=64", "-volume.max=100", *_own_sockets(home)]
    daemons.keep(
        home, "s3", [program(), "server", *options, "-s3", f"-s3.port={PORT}", f"-s3.config={folder}/users.json"]
    )
    daemons.wait_for(lambda: _answers(address), "the S3 server (see s3.log)", seconds=90)
    with home.edit("s3") as record:
        record["endpoint"] = f"http://{address}:{PORT}"
