"""How often a new node runs apt, and when it needs gpg. Each run of apt costs seconds."""

import pytest

from components.kubeadm.run import scripts
from components.ssh.script import shared
from tests.support.stub_node import StubNode

FILES = [*shared("apt", "care"), *scripts("lib/package-keys", "lib/packages", "prepare", "upkeep")]
ELSEWHERE = "check_past stop_at_faults configure_resolver configure_kernel configure_runtime pull_node_images"
DATA = {
    **dict.fromkeys(("PREPARED", "NEEDS_CONTAINERD_2", "FOUNDS"), False),
    **dict.fromkeys(("ADMIN_KEYS", "PACKAGES", "IMAGES"), ()),
    "VERSION": "1.34.3",
    "RUNTIME": "containerd",
    "CONTAINERD_SOURCE": "distribution",
    "REPOSITORY": "https://pkgs.example",
    "KEY_FINGERPRINT": "ABCD",
    "SECURITY_UPDATES": True,
    "CONTROL_PLANE": True,
}
LIST = "etc/apt/sources.list.d/keelyard-kubernetes.list"


@pytest.fixture
def node(tmp_path):
    node = StubNode(tmp_path, *ELSEWHERE.split(), "ln", "ls", "sshd", "getent", "gpg")
    installed = node.write("installed", "ca-certificates\ncurl\n")
    node.stub("apt-get", f'case "$*" in *" install "*) printf "%s\\n" "$@" >>{installed} ;; esac')
    node.stub("dpkg-query", f'grep -qx -e "$4" {installed} && echo installed 1')
    node.stub("apt-cache", "echo 'kubeadm | 1.34.3-1.1 | pkgs'")
    node.stub("curl", 'while [ "$1" != -o ]; do shift; done; echo key >"$2"')
    node.stub("install", 'cp "$3" "$4"')
    node.stub("echo", 'echo "$@"')
    node.stub("touch", ': >"$1"')
    node.stub("find", '[ ! -e "$1" ] || echo "$1"')
    return node


def apt_runs(node):
    return [
        verb for call in node.calls() for verb in ("update", "install") if f" {verb} " in call and "apt-get" in call
    ]


@pytest.mark.parametrize(
    ("is_control_plane", "founds", "installs"), [(False, False, 1), (True, False, 1), (True, True, 2)]
)
def test_it_reads_two_lists_and_installs_once_before_it_joins(node, is_control_plane, founds, installs):
    assert node.run(FILES, **DATA | {"CONTROL_PLANE": is_control_plane, "FOUNDS": founds}).status == 0
    assert apt_runs(node) == ["update", "update", *["install"] * installs]
    installed = (node.root / "installed").read_text().split()
    assert "unattended-upgrades" in installed
    assert ("restic" in installed) == is_control_plane
    assert not node.calls("gpg")
    assert "keelyard-kubernetes.asc,ABCD] https://pkgs.example/" in (node.root / LIST).read_text()


def test_systemd_hears_once_of_what_was_installed_offline(node):
    node.stub("apt-get", f'case "$*" in *kubeadm=*) echo "$SYSTEMD_OFFLINE" >{node.root}/offline ;; esac')
    assert node.run(FILES, **DATA).status == 0
    assert (node.root / "offline").read_text() == "1\n"
    told = ["systemctl daemon-reload", "systemctl start --no-block unattended-upgrades"]
    assert node.calls(*told) == told


def test_a_key_that_apt_refuses_is_explained_and_is_not_kept(node):
    node.stub("apt-get", 'case "$*" in *SourceList*) exit 100 ;; esac')
    assert "does not hold the key ABCD" in node.run(FILES, **DATA).stderr
    assert not list(node.root.glob("etc/apt/*/keelyard-*"))
