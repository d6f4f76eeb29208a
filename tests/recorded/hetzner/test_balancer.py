"""Several domains, and TCP ports, on the ingress balancer."""

import pytest

from tests.recorded.release import saved
from tests.support.stack import GONE, edited
from tests.support.stacks import TINY
from tools.sandbox.hetzner import project

pytestmark = pytest.mark.long

FOUR_PORTS = {25: 30025, 5432: 30432, 6379: 30379, 6443: 30443}


def done(stack):
    """What the last run did at Hetzner, in order."""
    steps = (step for step in stack.steps if step["type"].startswith("hcloud:") and step["event"] == "done")
    return [f"{step['operation']} {step['name'].removeprefix('cluster-')}" for step in steps]


def services(stack):
    (balancer,) = (item for item in stack.at_hetzner("LoadBalancer") if item["name"] == "dev-ingress")
    listed = stack.at_hetzner("LoadBalancerService")
    return {item["listenPort"]: item for item in listed if item["loadBalancerId"] == balancer["id"]}


def forwarded(stack):
    return {port: item["destinationPort"] for port, item in services(stack).items() if port not in (80, 443)}


def served(stack):
    items = project.Project(stack.home.read("hetzner")).items
    return {items[str(id)]["domainNames"][0] for id in services(stack)[443]["http"]["certificates"]}


def records(stack):
    return {item["id"].removesuffix("/A") for item in stack.at_hetzner("ZoneRrset")}


def test_domains_come_and_go_and_the_others_are_left_alone(built):
    stack = built(TINY)
    assert "Beware" not in stack.edit({"hetzner.domain": ["example.com", "apps.a.org"]}).up().text
    assert done(stack)[:2] == ["create ingress-apps.a.org", "update ingress"]
    assert sorted(done(stack)[2:]) == ["create dns-apps.a.org-apex", "create dns-apps.a.org-wildcard"]
    assert served(stack) == {"example.com", "apps.a.org"}
    assert records(stack) == {"example.com/@", "example.com/*", "a.org/apps", "a.org/*.apps"}
    stack.edit({"hetzner.domain": [" Apps.A.org.", "example.com", "EXAMPLE.com"]}).assert_settled(refreshed=True)

    assert "is no longer served" in stack.edit({"hetzner.domain": "apps.a.org"}).up().text
    assert done(stack) == ["update ingress", "delete ingress-example.com"]
    assert (served(stack), records(stack)) == ({"apps.a.org"}, {"a.org/apps", "a.org/*.apps"})


def test_a_released_stack_gains_a_domain_that_sorts_first_and_keeps_its_own():
    with saved.opened(1, "hetzner") as (stack,):
        stack.edit({"hetzner.domain": ["a.org", "example.com"]})
        stack.set_faults(steps={"create cluster-ingress-a.org": "halfway"})
        stack.up(succeeds=False)
        assert (done(stack), served(stack)) == (["create ingress-a.org"], {"example.com"})
        stack.up()
        assert [step for step in done(stack) if "a.org" not in step] == ["update ingress"]
        assert served(stack) == {"a.org", "example.com"}
        assert len(stack.at_hetzner("ManagedCertificate")) == 2


def test_each_zone_is_checked_and_only_its_own_records_are_taken_over(recorded):
    stack = recorded(edited(TINY, {"hetzner.domain": ["example.com", "example.org"], "hetzner.zone": "example.com"}))
    project.provide(stack.home, "Zone", "example.com", delegation="invalid")
    project.provide(stack.home, "ZoneRrset", "@", zone="example.org", type="A", records=[{"value": "192.0.2.9"}])
    said = stack.refuses({})
    assert "hetzner.domain: example.com is not delegated" in said
    assert "hetzner.domain: example.org has an A record already" in said
    project.provide(stack.home, "Zone", "example.com", delegation="valid")
    stack.edit({"hetzner.takeOverRecords": True}).up()
    assert {"create dns-example.com-apex", "update dns-example.org-apex"} <= set(done(stack))
    stack.destroy()
    assert [(item["id"], item["records"]) for item in stack.at_hetzner()] == [
        ("example.org/@/A", [{"value": "192.0.2.9"}])
    ]


def test_named_certificates_must_cover_every_domain(recorded):
    stack = recorded(edited(TINY, {"hetzner.certificate": "com"}))
    for ending in ("com", "org"):
        project.provide(stack.home, "ManagedCertificate", ending, domainNames=[f"*.example.{ending}"])
    stack.edit({"hetzner.domain": ["example.com", "shop.example.org"]})
    assert "hetzner.certificate: holds no name in shop.example.org, only *.example.com" in stack.refuses({})
    stack.edit({"hetzner.certificate": ["org", "com"]}).up()
    assert (served(stack), stack.at_hetzner("ManagedCertificate")) == ({"*.example.com", "*.example.org"}, [])


def test_ports_come_and_go_and_ingress_is_left_alone(recorded):
    stack = recorded(edited(TINY, {"hetzner.ports": {5432: 30000}}))
    assert "Beware: Port 5432 of the ingress balancer opens to the internet" in stack.preview().text
    stack.up()
    stack.edit({"hetzner.ports": FOUR_PORTS}).up()
    assert done(stack) == ["create ingress-25", "update ingress-5432", "create ingress-6379", "create ingress-6443"]
    assert forwarded(stack) == FOUR_PORTS
    port = services(stack)[5432]
    assert (port["protocol"], port["proxyprotocol"], port["healthCheck"]["port"]) == ("tcp", False, 30432)

    said = stack.refuses({"hetzner.ports": {26: 30026}})
    assert "hetzner.ports: lb11 takes 5 services, and new ones are added while it still serves 25, 5432" in said
    assert "Port 25 of the ingress balancer closes" in stack.edit({"hetzner.ports": {5432: 30432}}).up().text
    assert sorted(done(stack)) == ["delete ingress-25", "delete ingress-6379", "delete ingress-6443"]


def test_a_first_domain_spares_the_ports_on_a_full_balancer(recorded):
    stack = recorded(edited(TINY, {"hetzner.domain": GONE, "hetzner.ports": {25: 30025, 5432: 30432, 6379: 30379}}))
    stack.up()
    stack.edit({"hetzner.domain": "example.com", "hetzner.ports": FOUR_PORTS}).up()
    assert [step for step in done(stack) if step[-1].isdigit()] == ["delete ingress-80", "create ingress-6443"]

    stack.edit({"hetzner.balancerType": "lb21", "hetzner.ports": {**FOUR_PORTS, 9000: 30900}}).up()
    said = stack.refuses({"hetzner.balancerType": "lb11", "hetzner.ports": FOUR_PORTS})
    assert "hetzner.balancerType: lb11 takes 5 services, and the balancer still has 6" in said


def test_ports_that_a_refresh_dropped_are_taken_back_or_named(recorded):
    stack = recorded(edited(TINY, {"hetzner.ports": {25: 30025, 6443: 30443}}))
    stack.up()
    stack.set_faults(apiDown=True)
    stack.run("pulumi", "refresh", "--yes", "--skip-preview", succeeds=False)
    stack.set_faults()
    said = stack.edit({"hetzner.ports": {6443: 30443}}).up().text
    assert "dev-ingress serves tcp on port 25, which neither hetzner.ports nor the state has" in said
    assert done(stack) == []
    stack.destroy()
    assert stack.at_hetzner() == []
