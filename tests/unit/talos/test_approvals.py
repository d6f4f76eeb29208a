"""Which of the kubelets' requests the signer approves."""

import pytest

from components.features.talos.scripts.signer import verdict
from tests.support.talos import CLIENT, SERVING, kubelets_request

TOKEN, KUBELET = "system:bootstrap:abcdef", "system:node:pc"
ENTRIES = [
    {"node": "other", "address": "192.168.1.61", "bootstrapUser": "system:bootstrap:ghijkl"},
    {"node": "pc", "address": "192.168.1.60", "bootstrapUser": TOKEN},
]
CASES = {
    "the token, for its node": (TOKEN, kubelets_request(CLIENT, "pc"), "Approved"),
    "the token, for another Talos node": (TOKEN, kubelets_request(CLIENT, "other"), "Denied"),
    "the token, for a control plane": (TOKEN, kubelets_request(CLIENT, "dev-control-1"), "Denied"),
    "the token, in another group": (TOKEN, kubelets_request(CLIENT, "pc", group="system:masters"), "Denied"),
    "the token, with more names": (TOKEN, kubelets_request(CLIENT, "pc", "pc"), "Denied"),
    "the token, for serving": (TOKEN, kubelets_request(SERVING, "pc", "pc"), "Denied"),
    "the token, from another signer": (TOKEN, kubelets_request("kubernetes.io/kube-apiserver-client", "pc"), "Denied"),
    "the token, for other uses": (TOKEN, kubelets_request(CLIENT, "pc") | {"usages": ["cert sign"]}, "Denied"),
    "the token, with no request": (TOKEN, kubelets_request(CLIENT, "pc") | {"request": "AAAA"}, "Denied"),
    "serving, for itself": (KUBELET, kubelets_request(SERVING, "pc", "pc", "192.168.1.60"), "Approved"),
    "serving, at another address": (KUBELET, kubelets_request(SERVING, "pc", "pc", "192.168.1.10"), "Denied"),
    "serving, under another name": (KUBELET, kubelets_request(SERVING, "pc", "kubernetes"), "Denied"),
    "serving, as another node": (KUBELET, kubelets_request(SERVING, "other", "pc"), "Denied"),
    "a renewal as a client is Kubernetes' own": (KUBELET, kubelets_request(CLIENT, "pc"), None),
    "a node without Talos": ("system:node:vm", kubelets_request(SERVING, "vm", "vm"), None),
    "someone else, for the node": ("alice", kubelets_request(SERVING, "pc", "pc"), None),
}


@pytest.mark.parametrize(("user", "spec", "expected"), CASES.values(), ids=CASES)
def test_a_request(user, spec, expected):
    condition = verdict({"spec": {**spec, "username": user}}, ENTRIES)
    assert (condition and condition["type"]) == expected


def test_one_that_is_decided_stays_so():
    request = {"spec": {**kubelets_request(CLIENT, "pc"), "username": TOKEN}}
    assert verdict({**request, "status": {"conditions": [{"type": "Denied"}]}}, ENTRIES) is None
