"""Which pods restart for a new CA, and in what order."""

import datetime as dt

import pytest

from components.features.rotation.pods import (
    Pod,
    namespaces_granted,
    next_to_evict,
    once_available,
    serving,
    uses_the_api,
)

TOKEN = {"name": "kube-api-access-x1", "projected": {"sources": [{"serviceAccountToken": {}}]}}


def pod(name, owner="ReplicaSet a/web", *, old=True, ready=True, ending=False):
    return Pod("a", name, name, "node", owner, old, ready, ending)


def evicted(pods, before=None):
    return [one.name for one in next_to_evict(pods, serving(pods) if before is None else before)]


@pytest.mark.parametrize(
    ("spec", "granted", "restarts"),
    [
        ({"volumes": [TOKEN]}, (), False),
        ({"volumes": [TOKEN]}, ["other"], False),
        ({"volumes": [TOKEN]}, ["shop"], True),
        ({"volumes": [TOKEN]}, ["*"], True),
        ({"volumes": [TOKEN], "serviceAccountName": "operator"}, (), True),
        ({"serviceAccountName": "operator"}, ["shop"], False),
        ({"volumes": [TOKEN | {"name": "vault"}]}, (), True),
        ({"volumes": [{"name": "ca", "configMap": {"name": "kube-root-ca.crt"}}]}, (), True),
        ({"volumes": [{"name": "page", "configMap": {"name": "page"}}]}, ["shop"], False),
    ],
)
def test_a_pod_restarts_if_its_token_has_rights_or_it_has_asked_for_one(spec, granted, restarts):
    assert uses_the_api({"metadata": {"namespace": "shop"}, "spec": spec}, granted) == restarts


@pytest.mark.parametrize(
    ("subject", "namespaces"),
    [
        ({"kind": "ServiceAccount", "name": "default", "namespace": "shop"}, ["shop"]),
        ({"kind": "ServiceAccount", "name": "default"}, ["own"]),
        ({"kind": "ServiceAccount", "name": "operator", "namespace": "shop"}, []),
        ({"kind": "User", "name": "system:serviceaccount:shop:default"}, ["shop"]),
        ({"kind": "Group", "name": "system:serviceaccounts:shop"}, ["shop"]),
        ({"kind": "Group", "name": "system:serviceaccounts"}, ["*"]),
        ({"kind": "Group", "name": "system:authenticated"}, ["*"]),
        ({"kind": "User", "name": "default"}, []),
    ],
)
def test_a_binding_gives_the_default_account_rights_by_any_of_its_names(subject, namespaces):
    assert namespaces_granted({"metadata": {"namespace": "own"}, "subjects": [subject]}) == namespaces
    built_in = {"labels": {"kubernetes.io/bootstrapping": "rbac-defaults"}}
    assert namespaces_granted({"metadata": built_in, "subjects": [subject]}) == []


def test_one_pod_of_each_controller_goes_at_a_time():
    assert evicted([pod("a"), pod("b"), pod("c", "DaemonSet a/proxy"), pod("d", "DaemonSet a/proxy")]) == ["a", "c"]


@pytest.mark.parametrize("first", [[pod("a", ending=True)], [], [pod("new", old=False, ready=False)]])
def test_the_next_waits_until_the_last_one_has_been_replaced(first):
    assert evicted([*first, pod("b")], {"ReplicaSet a/web": 2}) == []
    assert evicted([pod("new", old=False), pod("b")], {"ReplicaSet a/web": 2}) == ["b"]


def test_another_run_takes_no_further_pod_while_a_replacement_is_not_ready():
    assert evicted([pod("new", old=False, ready=False), pod("b")]) == []


def test_pods_that_serve_nothing_go_at_once_and_a_job_is_not_waited_for():
    assert evicted([pod("a", ready=False), pod("b", ready=False), pod("c")]) == ["a", "b"]
    job = [pod("a", "Job a/backup"), pod("b", "Job a/backup")]
    assert evicted(job) == ["a", "b"] and not serving(job)


@pytest.mark.parametrize(("seconds", "is_ready"), [(4, False), (6, True)])
def test_a_new_pod_counts_only_after_its_workloads_min_ready_seconds(seconds, is_ready):
    new = pod("new", old=False)._replace(ready_since="2027-01-31T06:00:00Z")
    now = dt.datetime(2027, 1, 31, 6, 0, seconds, tzinfo=dt.UTC)
    assert once_available(new, {new.owner: 4}, now).is_ready == is_ready
    assert once_available(new, {}, now).is_ready
