"""The sandbox's S3 server, of which a machine may run several."""

import io
import os
from contextlib import contextmanager

import urllib3
from minio import Minio

from sandbox.home import Home
from sandbox.internet import s3
from sandbox.world import daemons


@contextmanager
def served(folder, network):
    folder.mkdir()
    home, address = Home(folder), f"127.{network}.{os.getpid() // 250 % 250}.{os.getpid() % 250 + 1}"
    try:
        s3.serve_s3(home, address)
        once = urllib3.PoolManager(retries=False, timeout=60)
        yield Minio(
            f"{address}:{s3.PORT}", access_key=s3.ACCESS_KEY, secret_key=s3.SECRET_KEY, secure=False, http_client=once
        )
    finally:
        daemons.stop(home, "s3")


def test_two_sandboxes_each_keep_their_own_objects(tmp_path):
    with served(tmp_path / "first", 4) as first, served(tmp_path / "second", 5) as second:
        contents = {first: b"first", second: b"second"}
        for client, content in contents.items():
            client.make_bucket("etcd")
            client.put_object("etcd", "snapshot", io.BytesIO(content), len(content))
        assert {client: client.get_object("etcd", "snapshot").data for client in contents} == contents
