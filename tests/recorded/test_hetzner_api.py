"""The stand-in for Hetzner's API, asked through Hetzner's own client."""

import hcloud

from tools.sandbox import commands
from tools.sandbox.api.hetzner import TOKEN
from tools.sandbox.hetzner import project


def test_lists_are_filtered_and_come_in_pages():
    with commands.without_nodes() as workspace:
        home = workspace.home
        for number in range(60):
            project.provide(home, "Firewall", f"wall-{number}", labels={"keelyard/cluster": "ab"[number % 2]})
        client = hcloud.Client(TOKEN, f"http://127.0.0.1:{home.read('api')['hetzner']}/v1")
        assert len(client.firewalls.get_list().firewalls) == 25
        assert len(client.firewalls.get_all(label_selector="keelyard/cluster")) == 60
        assert len(client.firewalls.get_all(label_selector="keelyard/cluster=a")) == 30
        assert client.firewalls.get_all(label_selector="keelyard/cluster!=a,other") == []
        assert client.firewalls.get_by_name("wall-59").labels == {"keelyard/cluster": "b"}
        assert client.servers.get_all() == client.primary_ips.get_all() == client.load_balancers.get_all() == []
