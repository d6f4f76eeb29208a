"""A worker with a kernel of its own, under QEMU: what a node in a container can't show."""

import pytest

from tests.support.cluster import Cluster
from tests.support.stack import eventually
from tools.sandbox.lan import hosts

pytestmark = [pytest.mark.cluster, pytest.mark.long]

CONTROL_PLANE, WORKER, ADDRESS = "dev-control-a", "dev-metal-vm", "192.168.1.51"
MODULES = {"overlay", "br_netfilter", "dm_crypt"}
# The second exists only once nf_conntrack is loaded, which the pool doesn't ask for.
SYSCTLS = {"vm.max_map_count": "262145", "net.netfilter.nf_conntrack_udp_timeout": "77"}
SETTINGS = {
    "kubernetes": {"version": "1.34.3"},
    "ingress": {"controller": "none"},
    "maintenance": {"securityUpdates": False},  # like ingress, a minute of emulation that other tests cover
    "apiEndpoint": {"host": "k8s.example.com"},
    "pools": {
        "control": {"role": "control-plane", "hosts": {"a": {"address": "192.168.1.50", "user": "ops"}}},
        "metal": {
            "hosts": {"vm": {"address": ADDRESS, "user": "ops"}},
            "kernelModules": ["dm_crypt", "vxlan"],
            "sysctls": SYSCTLS,
            "kubelet": {"failSwapOn": True},  # the sandbox turns it off where this machine has swap
        },
    },
}


@pytest.fixture(scope="module")
def cluster(workspace):
    cluster = Cluster(workspace, SETTINGS)
    cluster.set_faults(virtualMachines=[WORKER])
    cluster.configure()
    return cluster


def on_worker(cluster, script):
    """As the host's owner would, so it works before the first `up` too."""
    options = ["-F", "/dev/null", "-oBatchMode=yes", "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null"]
    login = ["-i", hosts.key(cluster.home, "login"), f"ops@{ADDRESS}"]
    return cluster.run("ssh", *options, *login, "sudo sh -e", stdin=script).stdout


def modules(cluster):
    return set(on_worker(cluster, "cut -d' ' -f1 /proc/modules").split())


def assert_kernel_is_set(cluster):
    assert modules(cluster) >= MODULES
    wanted = {**SYSCTLS, "net.ipv4.ip_forward": "1", "net.bridge.bridge-nf-call-iptables": "1"}
    assert on_worker(cluster, f"sysctl -n {' '.join(wanted)}").split() == list(wanted.values())
    assert on_worker(cluster, "swapon --show") == ""


def deploy(cluster, name, node, script):
    container = {"name": name, "image": "busybox:1.37", "command": ["sh", "-c", script]}
    pod = {
        "containers": [{**container, "resources": {"limits": {"memory": "32Mi"}}}],
        "nodeSelector": {"kubernetes.io/hostname": node},
        "tolerations": [{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}],
        "terminationGracePeriodSeconds": 1,
    }
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    cluster.apply({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
    cluster.kubectl("rollout", "status", f"deployment/{name}", "--timeout=300s", "--request-timeout=0")


def in_client(cluster, script):
    return cluster.run("kubectl", "exec", "deployment/client", "--", "sh", "-c", script, succeeds=None).stdout


def client(cluster):
    (pod,) = cluster.get("pods", "-l", "app=client")["items"]
    return pod["status"]["containerStatuses"][0]


def assert_client_reaches_server(cluster):
    eventually(lambda: in_client(cluster, "wget -T 5 -qO- http://server.default.svc.cluster.local") == "hello\n", 300)


def test_a_host_with_swap_is_refused_until_it_stays_off(cluster):
    on_worker(cluster, "fallocate -l 16M /swap; mkswap /swap; swapon /swap; echo /swap none swap sw >>/etc/fstab")
    assert "It has swap on" in cluster.up(succeeds=False).text
    on_worker(cluster, "swapoff -a")
    assert "/etc/fstab turns swap on at the next boot (/swap)" in cluster.up(succeeds=False).text
    on_worker(cluster, "sed -i 's/swap sw$/swap sw,noauto/' /etc/fstab")


def test_it_joins_and_its_modules_are_loaded(cluster):
    assert not modules(cluster) & {*MODULES, "nf_conntrack"}
    cluster.up()
    cluster.assert_matches_file()
    assert cluster.nodes()[WORKER]["status"]["nodeInfo"]["kernelVersion"].endswith("-cloud-amd64")
    assert_kernel_is_set(cluster)


def test_systemd_holds_a_pod_to_its_memory_limit_on_cgroup_v2(cluster):
    deploy(cluster, "client", WORKER, "exec sleep 86400")
    scope = f"cri-containerd-{client(cluster)['containerID'].removeprefix('containerd://')}.scope"
    assert on_worker(cluster, "stat -fc %T /sys/fs/cgroup") == "cgroup2fs\n"
    assert on_worker(cluster, f"systemctl show -P ControlGroup {scope}").startswith("/kubepods.slice/")
    assert in_client(cluster, "cat /sys/fs/cgroup/memory.max") == f"{32 << 20}\n"
    # Only cgroup v2 ends the whole container, and not just the greedy process.
    in_client(cluster, "dd if=/dev/zero of=/dev/null bs=64M count=1")
    ended = eventually(lambda: client(cluster)["lastState"].get("terminated"))
    assert ended["reason"] == "OOMKilled"


def test_its_pod_reaches_a_service_on_the_other_node(cluster):
    deploy(cluster, "server", CONTROL_PLANE, "echo hello >/tmp/index.html; exec httpd -f -p 8080 -h /tmp")
    cluster.kubectl("expose", "deployment/server", "--port=80", "--target-port=8080")
    assert_client_reaches_server(cluster)


def test_a_module_that_leaves_the_file_takes_no_interface_with_it(cluster):
    index = "cat /sys/class/net/flannel.1/ifindex"
    before = on_worker(cluster, index)
    cluster.edit({"pools.metal.kernelModules": ["dm_crypt"]}).up()
    assert "vxlan" not in on_worker(cluster, "cat /etc/modules-load.d/keelyard.conf")
    assert on_worker(cluster, index) == before


def test_everything_is_back_after_a_real_reboot(cluster):
    boot_id = "cat /proc/sys/kernel/random/boot_id"
    before = on_worker(cluster, boot_id)
    cluster.edit({"maintenance.reboot": "2027-01-01"}).up()
    assert before != on_worker(cluster, boot_id) == cluster.nodes()[WORKER]["status"]["nodeInfo"]["bootID"] + "\n"
    cluster.assert_matches_file()
    assert_kernel_is_set(cluster)
    assert_client_reaches_server(cluster)
    cluster.assert_settled()
