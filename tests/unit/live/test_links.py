"""What `status` says of a link, and what the preview says of a site's loss."""

from dataclasses import replace

import pytest

from components.config import parse, plan_nodes
from components.features.links.plan import losses
from components.live.health import links
from components.live.health.machines import Facts
from components.live.membership.picture import Unknown
from tests.support.stack import edited
from tests.support.stacks import PROXMOX

from .test_findings import ACCESS, W1, seen

LINKED = replace(ACCESS, links={W1: ["home", "192.168.1.21"]}, hubs=["one", "two"])
SILENT = Unknown("no answer")


def hub(seconds):
    return Facts(links={"192.168.1.21": (seconds, "203.0.113.9")})


@pytest.mark.parametrize(
    ("machines", "expected"),
    [
        ({"one": hub(900), "two": hub(20)}, ("up", 20, "203.0.113.9")),
        ({"one": hub(900), "two": Facts()}, ("down", 900, "203.0.113.9")),
        ({"one": hub(900), "two": SILENT, W1: SILENT}, ("unknown", 900, "203.0.113.9")),
        ({"one": SILENT, "two": SILENT, W1: Facts(links={"0.0.0.0/0": (30, "198.51.100.1")})}, ("up", 30, None)),
        ({"one": SILENT, "two": SILENT, W1: Facts()}, ("down", None, None)),
    ],
)
def test_a_link_is_down_only_if_someone_who_would_know_says_so(machines, expected):
    (link,) = links.of(LINKED, survey := seen(machines=machines))
    assert link[2:] == expected
    assert len([*links.findings(LINKED, survey)]) == (link.state == "down")


def test_a_site_with_most_of_etcd_stops_the_api_too():
    far = {"role": "control-plane", "site": "hetzner", "count": 2, "remoteControlPlane": True}
    edit = {"hetzner.adminCidrs": "203.0.113.7", "pools.control.count": 1, "pools.far": far}
    config = parse(edited(PROXMOX, edit), default_name="dev")
    assert [*losses(config, plan_nodes(config))] == [
        "Sites: without proxmox, the API stops; ingress stops; pods elsewhere keep running.",
        "Sites: without hetzner, every link is cut; the API stops; pods elsewhere keep running.",
    ]
