"""An autoscaled pool under the real engine. The tests play the autoscaler, by ordering servers over the API."""

import json
import re

import pytest

from tests.support.autoscaled import AUTOSCALED, GROUP, autoscaled_servers, order
from tests.support.stack import GONE, edited
from tools.sandbox.api.hetzner import TOKEN

PRIVATE = {"public_net": {"enable_ipv4": False, "enable_ipv6": False}}


def deployment(stack):
    return stack.model().objects["Deployment kube-system/keelyard-autoscaler"]["spec"]["template"]


def grow(stack, count):
    (group,) = re.findall(r"--nodes=\d+:\d+:cpx22:fsn1:([\w-]+)", json.dumps(deployment(stack)))
    network = int(stack.outputs()["networkId"])
    for number in range(count):
        order(stack, f"{group}-{number:x}", {GROUP: group}, networks=[network], **PRIVATE)
    return group


def test_the_first_run_prices_both_ends_and_keeps_secrets_out_of_user_data(built):
    stack = built(AUTOSCALED)
    assert "Monthly cost: 65.95 EUR at min and 104.93 at max" in stack.first_run
    assert "Without the autoscaled servers it is 65.95 EUR (now 0.00)." in stack.first_run
    assert "0 to 2 x cpx22, autoscaled: 0.00 to 38.98" in stack.first_run
    config = json.loads(stack.model().objects["ConfigMap kube-system/keelyard-autoscaler"]["data"]["cluster.json"])
    (node,) = config["nodeConfigs"].values()
    assert {"tier": "burst", "kubernetes.io/os": "linux", "keelyard/ingress": "true"}.items() <= node["labels"].items()
    assert node["taints"] == [{"key": "burst", "value": "yes", "effect": "NoSchedule"}]
    files = json.loads(node["cloudInit"].removeprefix("#cloud-config"))
    assert files.keys() == {"write_files", "ssh_pwauth"}
    assert re.fullmatch(
        r"ssh-ed25519 \S+\nClientAliveInterval 15\n", "".join(f["content"] for f in files["write_files"])
    )
    assert TOKEN not in stack.workspace.state_file("dev").read_text()
    assert TOKEN not in json.dumps([one for key, one in stack.model().objects.items() if "autoscaler" in key])
    stack.assert_settled()


def test_destroy_deletes_its_servers_after_the_control_planes_and_no_others(built):
    stack = built(AUTOSCALED)
    group = grow(stack, 3)
    others = {"other-1": {GROUP: f"{group}x"}, "other-2": {"keelyard/cluster": "dev"}}
    for name, labels in others.items():
        order(stack, name, labels)
    stack.destroy()
    assert {one["name"] for one in stack.at_hetzner()} == others.keys()
    deleted = [step["name"] for step in stack.steps if "delete" in step["operation"] and step["event"] == "done"]
    assert deleted.index("dev-control-1") < deleted.index(f"{group}-0") < deleted.index("cluster-network-nodes")


@pytest.mark.long
def test_a_destroy_that_hetzner_refuses_says_so_and_can_be_repeated(built):
    stack = built(edited(AUTOSCALED, {"hetzner.domain": GONE}))  # or its records would be refused first
    group = grow(stack, 51)  # more than one page
    stack.set_faults(revoked=[TOKEN])
    assert f"The servers {group}-* may still be billed. Hetzner's API said 401" in stack.destroy(succeeds=False).text
    stack.set_faults()
    stack.destroy()
    assert stack.at_hetzner() == []


def test_removing_the_pool_stops_the_autoscaler_and_deletes_its_servers(built):
    stack = built(AUTOSCALED)
    grow(stack, 2)
    stack.edit({"pools.burst": GONE}).up()
    assert autoscaled_servers(stack) == {}
    assert [key for key in stack.model().objects if "autoscaler" in key or "joiner" in key] == []
    stack.assert_settled()


@pytest.mark.long
def test_a_removal_that_failed_deletes_no_server_and_can_be_undone(built):
    stack = built(AUTOSCALED)
    grow(stack, 1)
    before = deployment(stack)
    stack.set_faults(steps={"run dev-control-1-joiner": "after"})
    stack.edit({"pools.burst": GONE}).up("--continue-on-error", succeeds=False)
    assert len(autoscaled_servers(stack)) == 1
    stack.settings = AUTOSCALED
    stack.up()
    assert "hcloud://" in stack.sent("dev-control-1-joiner")
    assert (len(autoscaled_servers(stack)), deployment(stack)) == (1, before)


@pytest.mark.long
def test_the_preview_refuses_a_type_that_hetzner_lacks_and_an_address_that_is_taken(built):
    stack = built(AUTOSCALED)
    group = grow(stack, 1)
    assert "pools.burst.serverType: Hetzner offers no cpx99" in stack.refuses({"pools.burst.serverType": "cpx99"})
    said = stack.refuses({"pools.more": {"count": 1, "firstAddress": "10.0.128.1"}})
    assert f"dev-more-1 would have the address 10.0.128.1, which {group}-0 has" in said
