"""A repository that apt refuses for good is explained, and any other failure is left to be tried again."""

import subprocess

import pytest

from components.ssh import script

ADDRESS = "https://pkgs.k8s.io/core:/stable:/v1.33/deb/"


@pytest.mark.parametrize(
    ("apt_says", "we_say"),
    [
        ("Policy rejected packet type: Signature Packet v3 is not considered secure", "Use a newer Kubernetes version"),
        ("The following signatures were invalid: EXPKEYSIG 234654DA9A296436", "a key that has expired"),
        ("503 Service Unavailable", None),
    ],
)
def test_what_a_refused_package_list_leads_to(tmp_path, apt_says, we_say):
    (tmp_path / "list").write_text(f"deb [signed-by=/key] {ADDRESS} /\n")
    around = 'apt_get() { echo "$SAID"; return 100; }; fail() { echo "$*" >&2; exit 2; }; read_list list'
    text = script.assignments({"SAID": apt_says}) + script.source("kubeadm/scripts/lib/packages.sh") + around
    result = subprocess.run(["bash", "-c", text], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == (2 if we_say else 1)
    assert not we_say or (we_say in result.stderr and ADDRESS in result.stderr)
