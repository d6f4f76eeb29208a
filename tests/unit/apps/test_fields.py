"""Telling who made an object, and putting back one that was taken over."""

import pytest

from components.features.apps import fields

BORN, LATER = "2027-01-01T00:00:00Z", "2027-01-02T00:00:00Z"
MARK = {"f:metadata": {"f:annotations": {"f:pulumi.com/patchForce": {}}}}


def entry(manager, owned=None, time=LATER, **more):
    operation = "Apply" if manager == "keelyard" else "Update"
    return {"manager": manager, "operation": operation, "time": time, "fieldsV1": owned or {}, **more}


def live(kind, *entries, **content):
    metadata = {"name": "a", "creationTimestamp": BORN, "annotations": {"pulumi.com/patchForce": "true"}}
    return {"kind": kind, "metadata": {**metadata, "managedFields": list(entries)}, **content}


@pytest.mark.parametrize(
    ("entries", "is_made"),
    [
        ([entry("keelyard", time=BORN), entry("kubectl-rollout")], True),
        ([entry("keelyard"), entry("kube-controller-manager", subresource="status")], True),
        ([entry("keelyard"), entry("kubeadm", time=BORN)], False),
        ([entry("keelyard"), entry("kubeadm")], False),
        ([entry("kubectl-create", time=BORN)], False),
    ],
)
def test_without_a_note_an_object_counts_as_made_only_if_nobody_else_can_have_made_it(entries, is_made):
    assert fields.looks_made(live("ConfigMap", *entries)) == is_made


def test_putting_back_undoes_the_manifest_and_keeps_what_others_have_changed_since():
    def spec(image, *others, **more):
        return {"containers": [{"name": "dns", "image": image, **more}, *others]}

    dns, added = 'k:{"name":"dns"}', 'k:{"name":"added"}'
    ours = {"f:containers": {dns: {"f:args": {}, "f:probe": {"f:path": {}}}, added: {".": {}, "f:name": {}}}}
    theirs = {"f:containers": {dns: {"f:name": {}, "f:image": {}}}}
    now = spec("new", {"name": "added"}, args=["ours"], probe={"path": "/", "timeout": 1})
    found = live("Pod", entry("keelyard", {**MARK, "f:spec": ours}), entry("kubeadm", {"f:spec": theirs}), spec=now)
    original = {"kind": "Pod", "metadata": {}, "spec": spec("old", {"name": "displaced"}, args=["theirs"])}
    result = fields.put_back(found, original)
    assert result["spec"] == spec("new", {"name": "displaced"}, args=["theirs"])
    assert not fields.is_applied(result) and "annotations" not in result["metadata"]


def test_a_secret_gets_back_the_keys_that_string_data_replaced():
    ours = entry("keelyard", {**MARK, "f:stringData": {"f:key": {}, "f:added": {}}})
    theirs = entry("kubectl-create", {"f:data": {"f:key": {}, "f:later": {}}})
    found = live("Secret", ours, theirs, data={"key": "new", "added": "x", "later": "y"})
    result = fields.put_back(found, {"kind": "Secret", "metadata": {}, "data": {"key": "old"}})
    assert fields.merge_patch(found, result)["data"] == {"key": "old", "added": None}
