"""What a failed step quotes from its log, and what it blames."""

import pytest

from tests.support.shell import step

KUBEADM_SAYS = """[preflight] Some fatal errors occurred:
\t[ERROR SystemVerification]: failed to parse kernel config
error: error execution phase preflight: preflight checks failed
k8s.io/kubernetes/cmd/kubeadm/app.Run
\tk8s.io/kubernetes/cmd/kubeadm/app/kubeadm.go:47
"""


def test_kubeadms_failed_checks_are_quoted_but_not_its_stack_trace(tmp_path):
    said = step(tmp_path, [], 'log_phase joining; echo "$SAID"; false', SAID=KUBEADM_SAYS).stderr
    assert "[ERROR SystemVerification]: failed to parse kernel config" in said
    assert "kubeadm/app" not in said


@pytest.mark.parametrize(
    ("answer", "is_full"), [("echo 100 4096", True), ("echo 9000000 4096", False), ("return 1", False)]
)
def test_the_disk_is_blamed_only_when_it_is_seen_to_be_full(tmp_path, answer, is_full):
    said = step(tmp_path, [], f"stat() {{ {answer}; }}; df() {{ return 1; }}; log_phase joining; false").stderr
    assert "failed while joining" in said
    assert ("A disk is full" in said) == is_full


@pytest.mark.parametrize(
    ("doing", "answer", "may_be_blocked"),
    [
        ("pulling", "unexpected status from HEAD request to https://registry.k8s.io/v2/pause: 403 Forbidden", True),
        ("fetching https://pkgs.k8s.io/Release.key", "curl: (22) The requested URL returned error: 403", True),
        ("installing", "E: Failed to fetch https://pkgs.k8s.io/kubeadm.deb  403  Forbidden", True),
        ("pulling", "unexpected status from HEAD request to https://registry.k8s.io/v2/pause: 503", False),
        ("fetching https://mirror.example.com/Release.key", "curl: (22) The requested URL returned error: 403", False),
    ],
)
def test_a_blocked_address_is_named_only_for_a_403_from_kubernetes_own_hosts(tmp_path, doing, answer, may_be_blocked):
    said = step(tmp_path, [], 'log_phase "$WHAT"; echo "$SAID"; false', WHAT=doing, SAID=answer).stderr
    assert answer in said
    assert ("#a-blocked-address" in said) == may_be_blocked
