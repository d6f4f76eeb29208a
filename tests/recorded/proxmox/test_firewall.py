"""A template's firewall: new VMs keep it, and the preview refuses one that would cut a node off."""

from tests.support.proxmox import put_template, vms
from tests.support.stack import edited
from tests.support.stacks import PROXMOX
from tests.unit.proxmox.test_firewall import LAN, rule

CARD = "virtio=BC:24:11:00:00:01,bridge=vmbr0,trunks=10;20,firewall=1"


def test_new_vms_keep_the_firewall_and_those_that_exist_are_not_touched(recorded):
    stack = recorded(edited(PROXMOX, {"pools.control.count": 1, "pools.general.count": 1}))
    stack.up()
    before = vms(stack)

    def give_template(**parts):
        put_template(stack, 9000, net0=CARD, net1="virtio=BC:24:11:00:00:02,bridge=vmbr1")
        with stack.home.edit("proxmox") as record:
            record["vms"]["9000"]["firewall"] = parts

    give_template(options={"enable": 1, "ipfilter": 1}, rules=[rule(macro="SSH")])
    refusal = stack.refuses({"pools.general.count": 2})
    assert "proxmox.template: 9000 has a firewall, which the new VMs of pools.general keep" in refusal
    assert "udp 8472" in refusal
    assert "its IP filter drops" in refusal
    assert "pools.control" not in refusal
    assert "udp 8472" in stack.refuses({"maintenance.rebuild": {"dev-general-1": 1}})

    ip_sets = {"ipset": [{"name": "ipfilter-net0"}], "ipset/ipfilter-net0": [{"cidr": "192.168.1.0/24"}]}
    give_template(options={"enable": 1, "ipfilter": 1}, rules=[LAN], **ip_sets)
    assert "Template 9000 has 2 network cards" in stack.edit({"pools.general.count": 2}).up().text
    after = vms(stack)
    assert after.pop("dev-general-2")["config"]["net0"].endswith(",bridge=vmbr0,trunks=10;20,firewall=1")
    assert after == before
    assert {step["name"] for step in stack.steps if step["type"].startswith("proxmoxve:")} == {"dev-general-2"}
