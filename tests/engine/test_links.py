"""A cluster with several sites, with the steps only recorded."""

import pytest

from sandbox.stackfile import StackFile

from ..support.stack import GONE, ROOT, edited

pytestmark = pytest.mark.long
SITES = edited(StackFile(ROOT / "examples/Pulumi.sites.yaml").settings(), {"addons.csi": True, "hetzner.gateways": 2})


def test_keys_stay_secret_and_a_site_that_cannot_be_reached_keeps_only_its_own_machines(recorded):
    stack = recorded(SITES)
    stack.up()
    key = stack.sent("dev-home-1-link").partition("PRIVATE_KEY=")[2].split()[0].strip("'")
    assert len(key) == 44
    assert key not in stack.workspace.state_file("dev").read_text() + stack.sent("dev-gateway-2-link")
    (driver,) = (r["inputs"] for r in stack.resources() if "csi" in r["urn"] and r["type"].endswith("DaemonSet"))
    assert "['office', 'proxmox']" in str(driver["spec"]["template"]["spec"]["affinity"])
    assert "can't change for dev-failover-nuc" in stack.refuses({"pools.failover.site": "attic"})
    assert "hetzner.location: was fsn1" in stack.refuses(
        {
            "hetzner": GONE,
            "addons": GONE,
            "pools.failover": GONE,
            "apiEndpoint.virtualIp": "192.168.1.9",
            "pools.control.firstAddress": "192.168.1.11/24",
        }
    )

    stack.set_faults(steps={"delete VmLegacy dev-home-2": "before"})
    stack.run("pulumi", "destroy", "--yes", "--skip-preview", "--continue-on-error", succeeds=False)
    assert stack.at_hetzner() == []
    stack.destroy()
    assert [vm for vm in stack.home.read("proxmox")["vms"].values() if not vm["config"].get("template")] == []
