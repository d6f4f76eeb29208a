"""The sandbox's S3 server on loopback, for tests that have no nodes."""

import os
from contextlib import contextmanager

import urllib3
from minio import Minio

from tools.sandbox.internet import s3
from tools.sandbox.world import daemons


@contextmanager
def served(home, network):
    """A client of a new server with the bucket `etcd`. The server needs many ports, so it gets an address."""
    address = f"127.{network}.{os.getpid() // 250 % 250}.{os.getpid() % 250 + 1}"
    try:
        s3.serve_s3(home, address)
        once = urllib3.PoolManager(retries=False, timeout=60)
        client = Minio(
            f"{address}:{s3.PORT}", access_key=s3.ACCESS_KEY, secret_key=s3.SECRET_KEY, secure=False, http_client=once
        )
        client.make_bucket("etcd")
        yield client
    finally:
        daemons.stop(home, "s3")
