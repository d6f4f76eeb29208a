"""One cluster from hosts that each have another past."""

import json
import secrets

import pytest

from tests.support.cluster import Cluster
from tests.support.stack import eventually
from tools.sandbox.nodes.machine import Machine
from tools.sandbox.world import network

pytestmark = [pytest.mark.cluster, pytest.mark.long]

GREETER, FORWARDER, WILDCARD, VETERAN = (
    "dev-control-nuc",
    "dev-metal-forwarder",
    "dev-metal-wildcard",
    "dev-metal-veteran",
)
SOURCE = "deb [signed-by=/etc/apt/keyrings/own.gpg] https://pkgs.k8s.io/core:/stable:/v1.34/deb/ /"
OWN_CONTAINERD = "# the owner's"
PASTS = {
    GREETER: "sed -i '1i echo Welcome to the lab; echo No mail >&2' /home/ops/.bashrc; hostname unknown-to-sudo",
    FORWARDER: """systemctl disable --now systemd-resolved; systemctl mask systemd-resolved; rm /etc/resolv.conf
        echo nameserver 127.0.0.1 >/etc/resolv.conf""",
    WILDCARD: """mkdir -p /etc/systemd/resolved.conf.d
        printf '[Resolve]\\nDomains=home.test\\n' >/etc/systemd/resolved.conf.d/home.conf
        systemctl restart systemd-resolved""",
    VETERAN: f"""mkdir -p /etc/cni/net.d /etc/containerd; echo '{SOURCE}' >/etc/apt/sources.list.d/kubernetes.list
        echo '{{"cniVersion": "1.0.0", "name": "old", "plugins": [{{"type": "gone"}}]}}' >/etc/cni/net.d/05-old.conflist
        echo net.ipv4.ip_forward=0 >/etc/sysctl.d/zz-hardening.conf
        echo "{OWN_CONTAINERD}" >/etc/containerd/config.toml
        ip link add cni0 type bridge; ip address add 10.244.7.1/24 dev cni0; ip link set cni0 up""",
}
CHANGED = "find /etc /usr /opt /var/lib/keelyard -newer /run/past -type f ! -path '/etc/ssh/*'"


def on_host(cluster, name, command, succeeds=True):
    return cluster.run(*Machine(cluster.home, name).runc, "exec", name, "sh", "-ec", command, succeeds=succeeds)


@pytest.fixture(scope="module")
def cluster(workspace):
    names = (name.rpartition("-")[2] for name in (FORWARDER, WILDCARD, VETERAN))
    hosts = {name: {"address": f"192.168.1.{number}", "user": "ops"} for number, name in enumerate(names, 51)}
    cluster = Cluster.from_example(workspace, "Pulumi.hosts.yaml").edit({"pools.metal.hosts": hosts})
    with cluster.home.edit("names") as names:
        names["router"] = {"*.home.test": "192.168.1.99"}
    cluster.configure()
    for name, past in PASTS.items():
        eventually(lambda name=name: on_host(cluster, name, "test -e /run/cloud-init/result.json", None).status == 0)
        on_host(cluster, name, f"{past}\ntouch /run/past")
    return cluster


def test_up_names_each_fault_and_changes_no_host(cluster):
    said = cluster.up(succeeds=False).text
    files = ("/etc/resolv.conf", "/kubernetes.list", "/05-old.conflist", "/zz-hardening.conf")
    assert [word for word in (*files, "interface cni0", "within kubernetes.podCidr") if word not in said] == []
    assert [word for word in ("Welcome", "sudo", f"{WILDCARD}: ") if word in said] == []
    assert [on_host(cluster, name, CHANGED).stdout for name in PASTS] == [""] * len(PASTS)


def test_after_what_the_errors_say_it_comes_up(cluster):
    on_host(cluster, FORWARDER, f"echo nameserver {network.SERVICES} >>/etc/resolv.conf")
    files = "/etc/apt/sources.list.d/kubernetes.list /etc/cni/net.d/05-old.conflist /etc/sysctl.d/zz-hardening.conf"
    on_host(cluster, VETERAN, f"rm {files}; ip link delete cni0")
    cluster.up()
    cluster.assert_matches_file()
    cluster.deploy_page()
    cluster.run("keelyard", "status")
    cluster.assert_settled()


def in_a_pod(cluster, node, policy, command):
    image = cluster.get("deployment", "hello")["spec"]["template"]["spec"]["containers"][0]["image"]
    overrides = json.dumps({"spec": {"nodeName": node, "dnsPolicy": policy}})
    name = f"look-{secrets.token_hex(3)}"
    cluster.kubectl(
        "run",
        name,
        "--restart=Never",
        f"--image={image}",
        f"--overrides={overrides}",
        "--command",
        "--",
        "sh",
        "-c",
        command,
    )
    eventually(lambda: cluster.get("pod", name)["status"]["phase"] in ("Succeeded", "Failed"))
    return cluster.kubectl("logs", name)


def test_a_pod_like_corednss_is_not_sent_to_loopback(cluster):
    assert in_a_pod(cluster, FORWARDER, "Default", "cat /etc/resolv.conf").split() == ["nameserver", network.SERVICES]


def test_the_wildcard_answers_for_no_outside_name(cluster):
    assert "192.168.1.99" in on_host(cluster, WILDCARD, "getent hosts pkgs.k8s.io.home.test").stdout
    assert "home.test" not in in_a_pod(cluster, WILDCARD, "ClusterFirst", "cat /etc/resolv.conf")


def test_pods_follow_a_new_nameserver_of_the_hosts(cluster):
    on_host(
        cluster,
        WILDCARD,
        "echo DNS=192.168.1.53 >>/etc/systemd/resolved.conf.d/home.conf; systemctl restart systemd-resolved",
    )
    eventually(lambda: "192.168.1.53" in in_a_pod(cluster, WILDCARD, "Default", "cat /etc/resolv.conf"), 30)


def test_destroy_gives_the_hosts_back(cluster):
    cluster.destroy()
    assert (
        on_host(cluster, VETERAN, "apt-get -qq update; cat /etc/containerd/config.toml").stdout.strip()
        == OWN_CONTAINERD
    )
    assert "keelyard" not in on_host(cluster, WILDCARD, "ls /etc/systemd/system /var/lib").stdout
