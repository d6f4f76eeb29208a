"""A running cluster gains a domain and a TCP port, and loses them again, while its first domain keeps answering."""

import pytest
import yaml

from tests.support import workloads
from tests.support.cluster import Cluster
from tests.support.stack import GONE, edited
from tests.support.stacks import SMALL

pytestmark = [pytest.mark.cluster, pytest.mark.long]


def documented_service():
    """The docs' own, in front of the page in place of a database."""
    service = edited(yaml.safe_load(workloads.example("hetzner.md", "service")), {"spec.selector.app": "hello"})
    service["spec"]["ports"][0]["targetPort"] = 8080
    return service


def test_a_domain_and_a_port_come_and_go_while_the_first_domain_answers(workspace):
    cluster = Cluster(workspace, edited(SMALL, {"pools.general.count": 0, "addons.metricsServer": False}))
    cluster.up()
    cluster.deploy_page()
    cluster.apply(documented_service())
    cluster.kubectl("create", "ingress", "second", "--class=nginx", "--rule=hello.example.org/*=hello:80")
    cluster.page()
    address, first = cluster.outputs()["ingressAddress"], cluster.at_hetzner("ManagedCertificate")
    port = f"http://{address}:5432"
    second = ("--resolve", f"hello.example.org:443:{address}", "https://hello.example.org")

    def assert_both_are_closed():
        assert cluster.run("curl", "-sS", "-m", "5", port, succeeds=False).status == 7  # no connection
        assert cluster.run("curl", "-sS", "-m", "5", *second, succeeds=False).status == 60  # the wrong certificate
        assert not cluster.works("getent", "hosts", "hello.example.org")

    assert_both_are_closed()
    with cluster.under_load():
        cluster.edit({"hetzner.domain": ["example.org", "example.com"], "hetzner.ports": {5432: 30432}}).up()
        assert "to 203.0.113.7 over https" in cluster.page("https://hello.example.org")
        assert "Hello from hello-" in cluster.page(port)
        cluster.edit({"hetzner.domain": "example.com", "hetzner.ports": GONE}).up()
    assert_both_are_closed()
    assert cluster.at_hetzner("ManagedCertificate") == first
