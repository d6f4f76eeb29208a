"""The checks of a machine's past, with its /etc and /usr moved under a temporary folder. apt is the real one."""

import re

import pytest

from components.config import parse, plan_nodes
from components.kubeadm import runtime
from components.ssh import script
from tests.support import shell
from tests.support.stack import edited
from tests.support.stacks import SMALL

REPOSITORY = "https://pkgs.k8s.io/core:/stable:/v1.34/deb/"
CLEAN = {
    "etc/resolv.conf": "nameserver 192.168.1.1\n",
    "dpkg/status": "",
    "etc/apt/sources.list": "deb http://deb.debian.org/debian trixie main\n",
}
DEB822 = f"Types: deb\nURIs: {REPOSITORY}\nSuites: /\n"


def faults(folder, files, **changes):
    for name, text in (CLEAN | files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (folder / "apt.conf").write_text(f'Dir::Etc "{folder}/etc/apt"; Dir::Cache "{folder}/cache";\n')
    config = parse(edited(SMALL, changes), default_name="dev")
    node = plan_nodes(config)[-1]
    checks = re.sub(r"(?<=[ {,])(?=/(etc|run|usr)\b)", str(folder), script.source("ssh/scripts/host-checks.sh"))
    body = f"export APT_CONFIG={folder}/apt.conf DPKG_ADMINDIR={folder}/dpkg\n"
    body += f"systemctl() {{ false; }}; modinfo() {{ false; }}\n{checks}"
    body += 'check_cgroups() { :; }; check_past; stop_at_faults ""'
    ran = shell.step(folder, [], body, PREPARED=node.pool.prepared, **runtime.requirements(node, config.kubernetes))
    assert (ran.status == 0) == (ran.stderr == "")
    return ran.stderr.replace(str(folder), "")


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("etc/cni/net.d/05-old.conflist", "{}", "would give pods another network"),
        ("etc/cni/net.d/87-podman.conflist", "{}", "would give pods another network"),
        ("etc/resolv.conf", "nameserver 127.0.0.1\nnameserver ::1\n", "has no nameserver that a pod can reach"),
        ("etc/resolv.conf", "search lan\n", "has no nameserver that a pod can reach"),
        ("etc/sysctl.d/zz-hardening.conf", "# CIS\nnet.ipv4.ip_forward=0\n", "Line 2 of"),
        ("etc/sysctl.d/99-sysctl.conf", " -net/ipv4/conf/all/forwarding = 0", "would undo net.ipv4.ip_forward=1"),
        ("etc/modprobe.d/cis.conf", "install overlay /bin/false\n", "module overlay from loading"),
        ("etc/modprobe.d/cis.conf", "blacklist br-netfilter\n", "module br_netfilter from loading"),
        ("etc/apt/sources.list.d/k.list", f"deb [signed-by=/k.gpg] {REPOSITORY} /\n", "apt takes only one"),
        ("etc/apt/sources.list.d/k.list", f"deb {REPOSITORY.replace('https', 'http')} /\n", "apt takes only one"),
        ("etc/apt/sources.list.d/k.list", "deb https://apt.kubernetes.io/ kubernetes-xenial main\n", "shut down"),
        ("etc/apt/sources.list.d/k.sources", DEB822, "apt takes only one"),
        ("etc/apt/sources.list.d/k.list", "deb nonsense\n", "apt can't read its sources"),
        ("usr/local/bin/kubeadm", "", "in place of the package's"),
        ("etc/default/kubelet", "KUBELET_EXTRA_ARGS=--node-ip=10.0.0.9\n", "overrides the node's address"),
    ],
)
def test_a_fault_is_named_with_its_file(tmp_path, name, text, said):
    (fault,) = re.findall(r"(?m)^- .*", faults(tmp_path, {name: text}))
    assert said in fault
    assert f"/{name}" in fault


def test_what_does_no_harm_is_no_fault(tmp_path):
    harmless = {
        "etc/cni/net.d/05-old.conflist.disabled": "{}",
        "etc/resolv.conf": "nameserver 127.0.0.1\nnameserver 192.168.1.1\n",
        "etc/sysctl.d/10-early.conf": "net.ipv4.ip_forward=0\n",
        "etc/sysctl.d/zz-late.conf": "#net.ipv4.ip_forward=0\nnet.ipv4.ip_forward_use_pmtu=0\n",
        "usr/lib/sysctl.d/zz-late.conf": "net.ipv4.ip_forward=0\n",
        "etc/modprobe.d/other.conf": "blacklist overlay2\n",
        "etc/apt/sources.list.d/off.sources": DEB822 + "Enabled: no\n",
        "etc/apt/sources.list.d/older.list": f"deb {REPOSITORY.replace('1.34', '1.33')} /\n",
        "etc/apt/sources.list.d/keelyard-kubernetes.list": f"deb {REPOSITORY} /\n",
        "etc/default/kubelet": "KUBELET_EXTRA_ARGS=\n",
    }
    assert faults(tmp_path, harmless) == ""


def test_sources_are_read_even_if_apts_cache_cannot_be_saved(tmp_path):
    """As when another apt-get update runs. A folder in the cache's place fails the same rename, every time."""
    assert faults(tmp_path, {"cache/pkgcache.bin/in-the-way": ""}) == ""


def test_dockers_source_is_a_fault_where_containerd_comes_from_it(tmp_path):
    files = {"etc/apt/sources.list.d/docker.list": "deb https://download.docker.com/linux/debian trixie stable\n"}
    assert "docker.list lists" in faults(tmp_path, files, **{"kubernetes.packages.containerd": "docker"})


def installed(versions):
    fields = "Status: install ok installed\nArchitecture: all\nMaintainer: a\nDescription: a\n"
    return {"dpkg/status": "".join(f"Package: {name}\nVersion: {one}\n{fields}\n" for name, one in versions.items())}


DOCKERS_SOURCE = {"etc/apt/sources.list.d/docker.list": "deb https://download.docker.com/linux/debian trixie stable\n"}


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (DOCKERS_SOURCE, "docker.list lists"),
        (installed({"docker.io": "26.1.5", "containerd": "1.7.24"}), "would remove its package docker.io"),
    ],
)
def test_a_host_with_docker_stops_the_default_containerd_and_is_told_how_to_keep_its_own(tmp_path, files, said):
    newest = {"kubernetes.version": "1.37.3"}
    fault = faults(tmp_path, files, **newest)
    assert said in fault
    assert "--path keelyard:kubernetes.packages.containerd distribution" in fault
    assert faults(tmp_path, files, **newest, **{"kubernetes.packages.containerd": "distribution"}) == ""
    assert "containerd distribution" not in faults(tmp_path, files, **{"kubernetes.version": "1.38.0"})


def test_docker_is_no_fault_beside_a_containerd_2_of_the_distributions(tmp_path):
    files = DOCKERS_SOURCE | installed({"docker.io": "28.2.2", "containerd": "2.1.4"})
    assert faults(tmp_path, files, **{"kubernetes.version": "1.37.3"}) == ""


def test_a_resolver_file_of_the_users_is_checked_in_place_of_the_hosts(tmp_path):
    files = {"etc/resolv.conf": "nameserver 127.0.0.1\n", "own": "nameserver 192.168.1.1\n"}
    assert faults(tmp_path, files, **{"pools.general.kubelet": {"resolvConf": f"{tmp_path}/own"}}) == ""
    assert "/none has no nameserver" in faults(tmp_path, files, **{"kubernetes.kubelet.resolvConf": "/none"})
