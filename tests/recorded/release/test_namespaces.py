"""An add-on that leaves a released cluster leaves its namespace behind, with whatever others have put there."""

from tools.sandbox import commands

from . import saved


def test_turning_ingress_off_in_the_first_run_deletes_no_namespace():
    with commands.without_nodes() as workspace:
        (stack,) = saved.load(workspace, 2, "proxmox")
        stack.edit({"ingress": {"controller": "none"}})
        deleted = []
        for _ in range(2):
            stack.up()
            deleted += [step["type"] for step in stack.steps if step["operation"] == "delete"]
        assert "kubernetes:apps/v1:DaemonSet" in deleted
        assert "kubernetes:core/v1:Namespace" not in deleted
        stack.assert_settled()
