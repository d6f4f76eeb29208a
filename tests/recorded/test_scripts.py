"""No step reads a variable that it lacks. The transcripts' scenarios are held to that too."""

import pytest

from tests.support.scripts import lacking, lacks
from tests.support.stack import edited
from tests.support.stacks import PROXMOX, SMALL


def test_a_variable_that_a_step_lacks_is_found(built):
    script = built(SMALL).sent("dev-control-1-join")
    assert lacks(script) == set()
    assert lacks(script.replace("\nJOIN_CONFIG=", "\nOTHER=")) == {"JOIN_CONFIG"}


@pytest.mark.long
def test_nothing_is_lacking_on_a_prepared_machine(recorded):
    pools = {"pools.control.count": 1, "pools.general": {"count": 1, "prepared": True}}
    stack = recorded(edited(PROXMOX, {**pools, "pools.metal": {"hosts": {"a": {"address": "192.168.1.50"}}}}))
    stack.up()
    stack.edit({"kubernetes.scheduler.extraArgs": {"v": 1}}).up()
    stack.edit({"maintenance.reboot": "now", "maintenance.bridgeEtcd": True})
    stack.edit({"restore.snapshot": "dev-control-1-20270101-000000"}).up()
    assert lacking(stack.home) == {}
