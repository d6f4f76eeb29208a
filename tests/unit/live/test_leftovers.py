"""What `keelyard status` says of volumes that nothing claims, and of annotations that guard nothing."""

import asyncio
from decimal import Decimal

import pytest

from components.live.health import ignored, volumes
from components.live.membership.observe import observe
from components.live.membership.picture import Unknown
from tests.support import objects
from tests.unit.live.world import World

NODE, PRICE = "dev-control-1", volumes.Price(Decimal("0.044"), "EUR")


def said_of(volume, price=PRICE):
    world = World([NODE])
    world.model.record["persistentvolumes"] = [volume]
    found = list(volumes.findings(asyncio.run(observe(world, "volumes")), price))
    assert not any(finding.is_wrong for finding in found)
    return " ".join(map(str, found))


def test_a_volume_that_nothing_claims_is_listed_with_its_cost_and_how_to_free_it():
    billed = objects.volume("pvc-1", phase="Released", kind="hcloud-volumes", size="50Gi")
    assert "Volume pvc-1: Its claim shop/data is gone" in said_of(billed)
    assert "Its 50Gi cost 2.20 EUR a month. To delete the data, run `kubectl patch pv pvc-1" in said_of(billed)
    assert "Hetzner bills its 50Gi" in said_of(billed, Unknown())
    assert f"10Gi on {NODE}" in said_of(objects.volume("pvc-2", node=NODE, phase="Released"))
    assert "`kubectl delete pv own`" in said_of(objects.volume("own", phase="Released", kind=""))
    assert said_of(objects.volume("pvc-3", node=NODE)) == ""


@pytest.mark.parametrize(
    ("ingress", "expected"),
    [
        (objects.ingress("a", denylist_source_range="192.0.2.0/24"), {"shop/a": ["denylist-source-range"]}),
        (objects.ingress("a", None, enable_modsecurity="true"), {"shop/a": ["enable-modsecurity"]}),
        (objects.ingress("a", enable_modsecurity="False", whitelist_source_range="192.0.2.0/24"), {}),
        (objects.ingress("a", "another", denylist_source_range="192.0.2.0/24"), {}),
    ],
)
def test_only_a_guard_that_traefik_would_pass_over_is_named(ingress, expected):
    world = World([NODE])
    world.model.record["ingresses"] = [ingress]
    assert asyncio.run(ignored.annotations(world)) == expected
    assert [finding.subject for finding in ignored.of_annotations(expected)] == [f"Ingress {name}" for name in expected]
