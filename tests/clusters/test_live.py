"""`bin/test --live` from start to end, with real nodes and the stand-ins for an account."""

import pytest

from tests.support.stack import ROOT
from tests.tools.live_test.user import ADDRESS, User
from tools.live_test import plan
from tools.sandbox import provision

pytestmark = [pytest.mark.cluster, pytest.mark.release]


@pytest.mark.parametrize("site", ["hetzner", "proxmox"])
def test_it_passes_and_leaves_nothing(workspace, tmp_path, site):
    user = User(workspace, tmp_path, site)
    provision.world(workspace, plan.make(site, "mine", user.file, ADDRESS).config)
    workspace.set_up(ROOT)
    user.run(typed="yes\n", status=0)
    print(user.screen.partition("== build")[0], user.report)
    assert list(user.results.values()) == ["passed"] * 7
    assert user.report.count("is Ready and takes SSH: v1.34.3") == 3
    assert user.report.count("gets the page through ingress") == 2
    assert (user.at_cloud(), user.kept) == ([], [])
    assert list(user.home.path.glob("machines/live-*")) == []
