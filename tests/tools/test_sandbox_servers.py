"""Servers that are made and deleted over the stand-in's API, asked through Hetzner's own client."""

from datetime import UTC, datetime, timedelta

import hcloud
import pytest
from hcloud.images import Image
from hcloud.locations import Location
from hcloud.server_types import ServerType
from hcloud.servers import ServerCreatePublicNetwork
from hcloud.ssh_keys import SSHKey

from tools.sandbox.api.hetzner import READ_ONLY_TOKEN, TOKEN
from tools.sandbox.hetzner.plugin import HetznerPlugin
from tools.sandbox.hetzner.project import Project
from tools.sandbox.plugins.plugin import Refused, Resource


class Cloud:
    """A project with a key, and a network whose last subnet was not made last."""

    def __init__(self, home):
        self.home, self.endpoint = home, f"http://127.0.0.1:{home.read('api')['hetzner']}/v1"
        self.client = hcloud.Client(TOKEN, self.endpoint, poll_interval=0.1)
        self.make("SshKey", name="key", publicKey="ssh-ed25519 AAAA")
        self.network = self.make("Network", name="net", ipRange="10.0.0.0/16")
        subnet = {"networkId": int(self.network), "type": "cloud", "networkZone": "eu-central"}
        self.subnet = self.make("NetworkSubnet", ipRange="10.0.10.0/30", **subnet)
        self.make("NetworkSubnet", ipRange="10.0.9.0/24", **subnet)

    def make(self, kind, **inputs):
        return HetznerPlugin(self.home).create(Resource(kind, ""), inputs)[0]

    def order(self, name, **changes):
        order = {
            "server_type": ServerType(name="cx23"),
            "image": Image(name="debian-13"),
            "location": Location(name="fsn1"),
            "ssh_keys": [SSHKey(name="key")],
            "networks": [self.client.networks.get_by_id(int(self.network))],
            "public_net": ServerCreatePublicNetwork(enable_ipv4=False, enable_ipv6=False),
        }
        return self.client.servers.create(name, **order | changes)


@pytest.fixture
def cloud(served_home):
    return Cloud(served_home)


def test_a_server_is_made_labelled_and_deleted(cloud):
    client = cloud.client
    by_id = {
        "server_type": client.server_types.get_by_name("cax11"),
        "image": client.images.get_by_name_and_architecture("ubuntu-24.04", "arm"),
    }
    made = cloud.order("one", labels={"old": "1"}, **by_id)
    assert [action.command for action in (made.action, *made.next_actions)] == ["create_server", "start_server"]
    asked = client.request("GET", "/actions", params={"id": [made.next_actions[0].id]})
    assert [action["command"] for action in asked["actions"]] == ["start_server"]
    server = client.servers.get_by_id(made.server.id)
    assert (server.server_type.name, server.image.name, server.status) == ("cax11", "ubuntu-24.04", "running")
    assert server.public_net.ipv4 is None and datetime.now(UTC) - server.created < timedelta(minutes=5)

    balancer = cloud.make("LoadBalancer", name="lb", loadBalancerType="lb11", location="fsn1")
    cloud.make("LoadBalancerTarget", loadBalancerId=balancer, type="label_selector", labelSelector="ingress")
    assert server.update(labels={"ingress": "yes"}).labels == {"ingress": "yes"}
    assert [target["name"] for target in Project(cloud.home.read("hetzner")).targets({"id": balancer})] == ["one"]

    assert server.delete().command == "delete_server"
    for call in (server.delete, server.reload, lambda: server.update(labels={})):
        with pytest.raises(hcloud.APIException, match="not_found"):
            call()


def test_a_server_gets_the_lowest_free_address_of_the_last_subnet(cloud):
    first, second = cloud.order("a").server, cloud.order("b", start_after_create=False).server
    assert [server.private_net[0].ip for server in (first, second)] == ["10.0.10.1", "10.0.10.2"]
    assert second.status == "off"
    with pytest.raises(hcloud.APIException, match="no_subnet_available"):
        cloud.order("c")
    first.delete()
    assert cloud.order("c").server.private_net[0].ip == "10.0.10.1"
    for kind, identifier in (("NetworkSubnet", cloud.subnet), ("Network", cloud.network)):
        with pytest.raises(Refused, match="resource_in_use"):
            HetznerPlugin(cloud.home).delete(Resource(kind, "", identifier), {})


def test_an_order_is_refused_as_the_plugins_would_be(cloud):
    cloud.order("taken")
    with cloud.home.edit("faults") as faults:
        faults["soldOut"] = ["cx33 fsn1"]
    for code, name, changes in (
        ("resource_unavailable", "a", {"server_type": ServerType(name="cx33")}),
        ("uniqueness_error", "taken", {}),
        ("invalid_input", "no_hostname", {}),
        ("invalid_input", "a", {"user_data": "x" * 32769}),
        ("invalid_input", "a", {"server_type": ServerType(name="cx99")}),
        ("invalid_input", "a", {"image": cloud.client.images.get_by_name_and_architecture("debian-13", "arm")}),
        ("invalid_input", "a", {"networks": []}),
        ("not_found", "a", {"ssh_keys": [SSHKey(name="other")]}),
    ):
        with pytest.raises(hcloud.APIException) as refused:
            cloud.order(name, **changes)
        assert refused.value.code == code
    (server,) = hcloud.Client(READ_ONLY_TOKEN, cloud.endpoint).servers.get_all()
    with pytest.raises(hcloud.APIException, match="token_readonly"):
        server.delete()
