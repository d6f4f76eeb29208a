"""Reading Helm's record of a release, and marking in it what an uninstall must keep."""

import gzip
import json
from base64 import b64encode

import pytest
import yaml

from components.failure import Failure
from components.features.apps import helm
from components.features.apps.files import ObjectId
from components.features.apps.plan import Release

SHOP = Release("shop", "shop")
UNTOUCHED = "\n# Source: a.yaml\napiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {day: 2027-01-31}\n"
LIST = """
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, annotations: null, labels: {a: "1e3"}}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: other}}
"""


def record(manifest):
    packed = b64encode(b64encode(gzip.compress(json.dumps({"version": 3, "manifest": manifest}).encode())))
    return helm.HelmRecord.of({"metadata": {"resourceVersion": "7"}, "data": {"release": packed}}, SHOP)


def test_a_claim_in_a_list_is_marked_and_the_rest_stays():
    first = record(f"---{UNTOUCHED}---\n# Source: empty.yaml\n---{LIST}")
    claim = ObjectId("", "PersistentVolumeClaim", "shop", "data")
    others = {ObjectId("", "Secret", "shop", "a"), ObjectId("apps", "Deployment", "other", "web")}
    marked = helm.HelmRecord.of(first.keeping({claim}), SHOP)
    assert helm.objects_of([first]) == helm.objects_of([marked]) == {claim, *others}
    assert marked.content["version"] == 3 and UNTOUCHED in marked.content["manifest"]
    heads = [one["metadata"] for one in yaml.safe_load_all(marked.content["manifest"]) if one]
    kept = {"name": "data", "annotations": {"helm.sh/resource-policy": "keep"}, "labels": {"a": "1e3"}}
    assert [head for head in heads if "annotations" in head] == [kept]


def test_a_claim_that_cant_be_read_stops_the_run_without_being_quoted():
    with pytest.raises(Failure, match=r"apps\.charts\.shop: a template that may hold data") as raised:
        record("---\nkind: PersistentVolumeClaim\nmetadata: [canary\n")
    assert "canary" not in str(raised.value)
