"""The stand-in for Hetzner: its API, asked through Hetzner's own client, and what it refuses."""

import hcloud

from tools.sandbox import commands
from tools.sandbox.api.hetzner import TOKEN
from tools.sandbox.hetzner import project, refusals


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


def test_the_stand_in_refuses_what_a_type_has_no_room_for():
    account = project.Project({})

    def save(kind, identifier, **fields):
        item = {"kind": kind, "id": str(identifier), "name": str(identifier), **fields}
        if not (reasons := " ".join(refusals.against_saving(account, item, new=item["id"] not in account.items))):
            account.items[item["id"]] = item
        return reasons

    def serve(port, **fields):
        check = {"port": 30000, "interval": 3, "timeout": 2, "retries": 1}
        plain = {"loadBalancerId": "1", "protocol": "tcp", "destinationPort": 30000, "healthCheck": check}
        return save("LoadBalancerService", f"1__{port}", listenPort=port, **plain | fields)

    account.items |= {str(id): {"kind": "ManagedCertificate", "id": str(id)} for id in range(10, 21)}
    assert save("LoadBalancer", 1, loadBalancerType="lb11") == ""
    assert "more than 10 certificates" in serve(443, protocol="https", http={"certificates": [*range(10, 21)]})
    assert serve(443, protocol="https", http={"certificates": [*range(10, 20)]}) == ""
    assert "invalid_input" in serve(65536)
    assert [serve(port) for port in range(1, 5)] == [""] * 4
    assert "more than 5 services" in serve(5)
    assert save("LoadBalancer", 1, loadBalancerType="lb21") == serve(5) == ""
    assert "invalid_load_balancer_type" in save("LoadBalancer", 1, loadBalancerType="lb11")
