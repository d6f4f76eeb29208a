"""Workers at Hetzner, on the real engine with recorded steps."""

import pytest

from tests.support.stack import edited
from tests.support.stacks import PROXMOX, SMALL

pytestmark = pytest.mark.long


def test_a_type_that_is_sold_out_leaves_the_node_as_it_was_and_the_next_alone(recorded):
    stack = recorded(edited(SMALL, {"pools.general.count": 2}))
    stack.up()
    stack.set_faults(soldOut=["cpx32"])
    said = stack.edit({"pools.general.serverType": "cpx32", "maintenance.resize": True}).up(succeeds=False).text
    assert "dev-general-1 did not become a cpx32, and was started again" in said
    assert "cpx32" not in {server["serverType"] for server in stack.at_hetzner("Server")}
    ran = {step["name"] for step in stack.steps if step["event"] == "done"}
    assert "dev-general-1-resume" in ran
    assert "dev-general-2-power-off" not in ran
    assert not stack.model().nodes["dev-general-1"]["spec"].get("unschedulable")


def test_one_that_is_added_to_a_cluster_at_home_brings_no_balancer(recorded):
    stack = recorded(edited(PROXMOX, {"pools.control.count": 1, "pools.general.count": 1}))
    stack.up()
    cloud = {"hetzner.adminCidrs": "203.0.113.7", "pools.front": {"site": "hetzner", "count": 1}}
    assert "without hetzner, every link is cut; the pods of 1 of 2 workers move" in stack.edit(cloud).up().text
    assert stack.at_hetzner("LoadBalancer") == []
