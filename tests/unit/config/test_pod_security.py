"""Which namespaces get Pod Security, and where that could not hold."""

import pytest

from components.config import parse
from components.features.guards.of_edit import conflicts
from tests.support import objects
from tests.support.stack import edited
from tests.support.stacks import SMALL


def config(namespaces, **named):
    users = {
        "team": {"role": "edit", "namespaces": namespaces},
        "oncall": {"role": "view", "namespaces": "kube-system"},
    }
    return parse(edited(SMALL, {"users": users, "kubernetes.podSecurity": named}), default_name="dev")


def test_a_namespace_where_a_limited_user_runs_pods_gets_baseline():
    assert config(["shop", "lab"], lab="Restricted").pod_security == {"lab": "restricted", "shop": "baseline"}


@pytest.mark.parametrize("name", ["kube-system", "kube-flannel", "ingress-nginx"])
def test_a_user_is_limited_to_a_namespace_of_the_cluster_itself_only_by_name(name):
    (problem,) = conflicts(config(name), [])
    assert f"add `podSecurity: {{{name}: privileged}}`" in problem.message
    assert list(conflicts(config(name, **{name: "privileged"}), [])) == []


@pytest.mark.parametrize(("label", "is_refused"), [("privileged", True), ("restricted", False), (None, False)])
def test_a_manifest_may_not_lift_the_level(label, is_refused):
    manifest = {"kind": "Namespace", **objects.namespace("shop", label)}
    assert bool(list(conflicts(config("shop"), [manifest]))) == is_refused
