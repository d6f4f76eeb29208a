import pytest

from tools.sandbox import api
from tools.sandbox.home import Home


@pytest.fixture
def served_home(tmp_path):
    """A sandbox's home, whose stand-in APIs answer on loopback."""
    home = Home(tmp_path)
    servers = api.serve(home)
    yield home
    for server in servers:
        server.shutdown()
        server.server_close()
