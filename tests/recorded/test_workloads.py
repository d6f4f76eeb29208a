"""Edits of people, policies and apps that fail halfway or get in each other's way. With recorded steps."""

import json

import pytest

from tests.support.stack import GONE, Stack, edited
from tests.support.stacks import SMALL
from tools.sandbox import commands

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def stack():
    with commands.without_nodes() as workspace:
        stack = Stack(workspace, edited(SMALL, {"pools.general.count": 0, "kubernetes.networkPolicy": True}))
        stack.up()
        yield stack


def up_that_stops_in(stack, changes):
    """Fails after the API has been reached, and before Pulumi deletes anything."""
    stack.set_faults(steps={"create dev-general-1-join": "before"})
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


def test_an_app_cant_take_an_object_that_this_run_deletes(stack, tmp_path):
    own = {"apiVersion": "networking.k8s.io/v1", "kind": "IngressClass", "metadata": {"name": "nginx"}}
    (tmp_path / "own.json").write_text(json.dumps(own))
    changes = {"ingress.controller": "none", "hetzner.domain": GONE, "apps.manifests": [str(tmp_path / "own.json")]}
    assert "apps: needs the IngressClass nginx, which this run deletes" in stack.refuses(changes)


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


def test_undoing_a_charts_failed_move_uninstalls_only_the_new_release(stack):
    chart = {"chart": "oci://example.com/own", "version": "1.0.0", "namespace": "old"}
    stack.edit({"apps.charts.own": chart}).up()
    stack.set_faults(steps={"run apps-done": "before"})
    stack.edit({"apps.charts.own.namespace": "new"}).up(succeeds=False)
    changes = stack.edit({"apps.charts.own.namespace": "old"}).up().changes
    assert {change for change in changes if "cluster-own" in change} == {
        "updated cluster-own",  # the failed run may have taken objects from it
        "deleted cluster-own/new",
    }
    assert [one["inputs"]["namespace"] for one in stack.resources() if one["type"].endswith(":Release")] == ["old"]
    stack.assert_settled()


def test_a_custom_resource_may_be_of_the_kind_namespace(stack, tmp_path):
    own = {"apiVersion": "bus.example.com/v1", "kind": "Namespace", "metadata": {"name": "orders", "namespace": "old"}}
    (tmp_path / "bus.json").write_text(json.dumps(own))
    changes = stack.edit({"apps.manifests": [str(tmp_path / "bus.json")]}).up().changes
    assert "created cluster-namespace.bus.example.com/old/orders" in changes
