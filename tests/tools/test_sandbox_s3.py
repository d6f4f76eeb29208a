"""The sandbox's S3 server, of which a machine may run several."""

import io

from tests.support.bucket import served
from tools.sandbox.home import Home


def test_two_sandboxes_each_keep_their_own_objects(tmp_path_factory):
    one, other = Home(tmp_path_factory.mktemp("first")), Home(tmp_path_factory.mktemp("second"))
    with served(one, 4) as first, served(other, 5) as second:
        contents = {first: b"first", second: b"second"}
        for client, content in contents.items():
            client.put_object("etcd", "snapshot", io.BytesIO(content), len(content))
        assert {client: client.get_object("etcd", "snapshot").data for client in contents} == contents
