"""Edits of people, policies and apps that fail halfway or get in each other's way. With recorded steps."""

import pytest

from sandbox import commands

from ..support.stack import GONE, Stack, edited
from ..support.stacks import SMALL

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def stack():
    with commands.without_nodes() as workspace:
        stack = Stack(workspace, edited(SMALL, {"pools.general.count": 0, "kubernetes.networkPolicy": True}))
        stack.up()
        yield stack


def up_that_stops_in(stack, changes):
    """Fails after the API has been reached, and before Pulumi deletes anything."""
    stack.set_faults(steps={"create dev-general-1": "before"})
    stack.edit({**changes, "pools.general.count": 1}).up(succeeds=False)
    stack.set_faults()
    return stack.edit({"pools.general.count": 0})


def test_a_person_who_left_in_a_failed_run_comes_back_with_a_new_certificate(stack):
    stack.edit({"users.ann": {"role": "view"}}).up()
    first = stack.outputs()["kubeconfigs"]["ann"]
    up_that_stops_in(stack, {"users": GONE}).edit({"users.ann": {"role": "view"}}).up()
    assert stack.outputs()["kubeconfigs"]["ann"] != first


def test_undoing_a_failed_edit_runs_its_steps_again(stack):
    up_that_stops_in(stack, {"users.ann.role": "admin", "kubernetes.networkPolicy": False})
    changes = stack.edit({"users.ann.role": "view", "kubernetes.networkPolicy": True}).up().changes
    assert "updated dev-grant-users" in changes
    assert stack.model().record["patches"]["network-policy"]["spec"]["template"]["spec"]["nodeSelector"] == {}


def test_an_app_cant_move_into_a_namespace_that_this_run_deletes(stack):
    chart = {"chart": "oci://example.com/own", "version": "1.0.0", "namespace": "ingress-nginx"}
    said = stack.refuses({"ingress.controller": "none", "hetzner.domain": GONE, "apps.charts.own": chart})
    assert "apps: needs the Namespace ingress-nginx, which this run deletes" in said


def test_no_chart_is_uninstalled_by_a_run_that_has_not_told_helm_what_to_keep(stack):
    def has_chart():
        return any(one["urn"].endswith(":Release::cluster-own") for one in stack.resources())

    assert not any(":Apps" in one["urn"] for one in stack.resources())
    stack.edit({"apps.charts.own": {"chart": "oci://example.com/own", "version": "1.0.0"}}).up()
    stack.set_faults(steps={"run apps-done": "before"})
    stack.edit({"apps": GONE}).up("--continue-on-error", succeeds=False)
    assert has_chart()
    stack.set_faults()
    stack.up()
    assert not has_chart()
    stack.assert_settled()
