"""A released stack file that lacks an upgrade step stops the run before any change, and is told what to add."""

import pytest

from tests.support.stack import GONE
from tools.sandbox import commands

from . import saved

KEEP_NGINX = "add `keelyard:ingress: {controller: nginx}`"


def lasting(stack):
    """Returns the saved resources, without the stack's own, which every run writes again."""
    return {one["urn"]: (one.get("id"), one.get("modified")) for one in stack.resources() if one.get("parent")}


@pytest.mark.parametrize(
    ("release", "scene", "step", "line"),
    [
        (2, "proxmox", "ingress.controller", KEEP_NGINX),
        (1, "hosts", "ingress.controller", KEEP_NGINX),
        (1, "hosts", "kubernetes.networkPolicy", "Add `networkPolicy: true` under `keelyard:kubernetes:`"),
    ],
    ids=["controller after 2", "controller after 1", "policies after 1"],
)
def test_without_a_changed_default_named_up_changes_nothing_and_prints_the_line(release, scene, step, line):
    with commands.without_nodes() as workspace:
        (stack,) = saved.load(workspace, release, scene)
        before = lasting(stack)
        said = stack.edit({step: GONE}).up(succeeds=False).text
        assert line in said and "Traceback" not in said
        assert stack.steps == []
        assert lasting(stack) == before


@pytest.mark.parametrize(
    ("release", "advice"), [(1, "pulumi config set --secret --path backup.password"), (2, "43200s for seconds")]
)
def test_released_backup_settings_are_refused_with_what_to_write(release, advice):
    with commands.without_nodes() as workspace:
        stack = saved.load(workspace, release, "hetzner")[0]
        assert advice in stack.refuses({"backup": stack.saved_settings["backup"]})
