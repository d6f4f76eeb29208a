"""A cluster at home: Proxmox's VMs, a prepared template, existing hosts, and a second stack that joins."""

import pytest

from tests.support.cluster import Cluster
from tests.support.stack import GONE, edited, eventually
from tests.support.stacks import PROXMOX
from tools.sandbox.internet import authority

pytestmark = pytest.mark.cluster

API, INGRESS = "192.168.1.10", "192.168.1.9"
NUC = {"address": "192.168.1.50", "user": "ops", "port": 2222, "jump": {"address": "192.168.1.49", "user": "hop"}}
SPARE = {
    "kubernetes": {"version": "1.34.3"},
    "join": {"stack": "acme/keelyard/dev"},
    "pools": {
        "control": {
            "role": "control-plane",
            "taints": ["failover=only:NoSchedule"],
            "hosts": {"a": {"address": "192.168.1.60", "hostKey": "set by the sandbox"}},
        },
        "storage": {"kernelModules": ["iscsi_tcp"], "labels": {"longhorn": True}, "hosts": {"b": {"address": "b.lan"}}},
    },
}


@pytest.fixture(scope="module")
def cluster(workspace):
    pair = authority.issue(["*.example.com"])
    tls = {"certificate": pair, "key": pair[pair.index("-----BEGIN PRIVATE") :]}
    cluster = Cluster(
        workspace, edited(PROXMOX, {"ingress": {"virtualIp": INGRESS, "defaultCertificate": tls}, "allowJoin": True})
    )
    cluster.up()
    return cluster


def holder_of(cluster, address, nodes):
    (holder,) = (node for node in nodes if address in cluster.ssh(node, f"ip -brief address show to {address}/32"))
    return holder


def test_static_and_dhcp_nodes_serve_a_page(cluster):
    cluster.assert_matches_file()
    cluster.deploy_page()
    assert "over https" in cluster.page("--resolve", f"hello.example.com:443:{INGRESS}", "https://hello.example.com")
    cluster.assert_settled(refreshed=True)


def test_the_api_moves_when_its_holder_loses_power(cluster):
    holder = holder_of(cluster, API, [f"dev-control-{key}" for key in (1, 2, 3)])
    with cluster.under_load(url=""):
        eventually(lambda: cluster.kubectl("get", "configmaps", "-l", "probe", "-o", "name"))
        cluster.inside("kill", holder)
        eventually(lambda: cluster.works("kubectl", "--request-timeout=2s", "create", "configmap", "after-the-cut"), 60)
    cluster.inside("start", holder)
    eventually(lambda: cluster.works("ssh", holder, "curl -fsk https://127.0.0.1:6443/readyz"))


def test_a_prepared_node_and_an_existing_host_join(cluster):
    prepared = {"count": 1, "prepared": True, "template": 9001, "firstAddress": "192.168.1.31/24"}
    cluster.edit({"pools.nix": prepared, "pools.metal": {"hosts": {"nuc": NUC}}}).up()
    eventually(lambda: len(cluster.ready_nodes()) == 7)
    cluster.assert_matches_file()
    assert cluster.ssh("dev-nix-1", "command -v kubeadm apt-get; sudo touch /etc/x || echo read-only").split() == [
        "/opt/system/bin/kubeadm",
        "read-only",
    ]


def test_another_cluster_may_not_take_the_host(cluster):
    pools = {"control": {"role": "control-plane", "hosts": {"nuc": NUC}}}
    rival = Cluster(
        cluster.workspace,
        {"kubernetes": {"version": "1.34.3"}, "apiEndpoint": {"virtualIp": "192.168.1.8"}, "pools": pools},
        "rival",
    )
    assert "belongs to another cluster, as dev-metal-nuc" in rival.up(succeeds=False).text
    rival.destroy()
    assert "dev-metal-nuc" in cluster.ready_nodes()


def test_a_removed_host_is_reset_and_joins_again(cluster):
    cluster.edit({"pools.metal": GONE, "pools.nix": GONE}).up()
    cluster.assert_matches_file()
    left = cluster.run(
        "ssh",
        "-o",
        "StrictHostKeyChecking=no",
        "-o",
        "UserKnownHostsFile=/dev/null",
        "-p",
        "2222",
        "ops@192.168.1.50",
        "sudo ls /var/lib/keelyard /etc/kubernetes/kubelet.conf; pgrep 'kubelet|keepalived'; apt-mark showhold",
    )
    assert left.stdout == ""
    cluster.edit({"pools.metal": {"hosts": {"nuc": NUC}}}).up()
    cluster.assert_matches_file()


@pytest.mark.long  # it waits two minutes for the host to be given up
def test_a_host_that_is_gone_does_not_block_its_removal(cluster):
    cluster.inside("kill", "dev-metal-nuc")
    assert "It was not reset" in cluster.edit({"pools.metal": GONE}).up().text
    cluster.assert_matches_file()


@pytest.mark.long
def test_a_second_stack_joins_and_is_destroyed(cluster):
    own = cluster.etcd_members()
    spare = Cluster(cluster.workspace, SPARE, "spare")
    assert "etcd will have 4 members" in spare.up().text
    assert cluster.etcd_members() == own | {"spare-control-a"}
    assert {"spare-control-a", "spare-storage-b"} <= cluster.ready_nodes()
    assert "failover:NoSchedule" in cluster.taints("spare-control-a")
    assert cluster.get("node", "spare-storage-b")["metadata"]["labels"]["longhorn"] == "true"
    spare.assert_settled()

    cluster.edit({"admin.rotation": 1}).up()
    assert cluster.etcd_members() == own | {"spare-control-a"}
    assert "spare-storage-b" in cluster.ready_nodes()

    spare.destroy()
    assert cluster.etcd_members() == own
    cluster.assert_matches_file()


def test_a_rebuilt_vm_on_the_same_address_just_works(cluster):
    key = cluster.ssh("dev-general-1", "cat /etc/ssh/ssh_host_ed25519_key.pub")
    cluster.up("--replace", cluster.urn("VmLegacy", "dev-general-1"))
    assert cluster.ssh("dev-general-1", "cat /etc/ssh/ssh_host_ed25519_key.pub") != key
    cluster.assert_matches_file()
    cluster.destroy()
    assert cluster.home.read("proxmox")["vms"].keys() == {"9000", "9001"}
