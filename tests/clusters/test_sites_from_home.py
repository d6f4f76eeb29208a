"""A released cluster on Proxmox gains a public front and a control plane at Hetzner, and gives them up."""

import pytest

from tests.support.cluster import QUICK, QUICK_TO_NOTICE, Cluster
from tests.support.sites import assert_all_pass, capture, links, sites_of, stop_serving
from tests.support.stack import GONE, edited, eventually
from tests.support.stacks import HETZNER, PROXMOX

pytestmark = [pytest.mark.cluster, pytest.mark.long]

CONTROL, WORKER, FRONT, INGRESS = "dev-control-1", "dev-general-1", "dev-front-1", "192.168.1.9"
AT_HOME = ("-H", "Host: hello.example.com", f"http://{INGRESS}")


@pytest.fixture(scope="module")
def cluster(workspace, tmp_path_factory):
    own = {"pools.control.count": 1, "pools.general.count": 0, "ingress.virtualIp": INGRESS}
    settings = edited(PROXMOX, {**QUICK, **QUICK_TO_NOTICE, **own})
    cluster = Cluster.released(workspace, settings, tmp_path_factory.mktemp("release"))
    cluster.deploy_page()
    return cluster


def test_a_front_at_hetzner_is_added_and_no_machine_is_touched(cluster):
    cloud = {"hetzner.adminCidrs": HETZNER["hetzner"]["adminCidrs"], "hetzner.domain": "example.com"}
    front = {"pools.front": {"site": "hetzner", "count": 1, "ingress": True}, "ingress.virtualIp": GONE}
    said = cluster.edit({**cloud, **front}).up().text
    assert "without hetzner, every link is cut" in said
    assert "Ingress moves from proxmox to Hetzner's balancer" in said
    cluster.assert_matches_file()
    cluster.assert_first_machines_untouched()
    assert sites_of(cluster) == {CONTROL: "proxmox", FRONT: "hetzner"}
    assert {node: link["state"] for node, link in links(cluster).items()} == {CONTROL: "up"}
    cluster.assert_settled()


def test_it_serves_the_pods_at_home(cluster):
    assert {pod["spec"]["nodeName"] for pod in cluster.get("pods", "-l", "app=hello")["items"]} == {CONTROL}
    assert "Hello" in cluster.page()
    cluster.run("keelyard", "status")


def test_home_grows_while_hetzner_is_dark_and_all_is_linked_when_it_is_back(cluster):
    for machine in (FRONT, "dev-gateway"):
        cluster.inside("kill", machine)
    eventually(lambda: FRONT not in cluster.ready_nodes())
    said = cluster.edit({"pools.general.count": 1}).up().text
    ready = cluster.ready_nodes()
    for machine in ("dev-gateway", FRONT):
        cluster.inside("start", machine)
    assert "dev-gateway doesn't answer SSH" in said
    assert WORKER in ready
    eventually(lambda: FRONT in cluster.ready_nodes())
    cluster.up()
    with capture(cluster) as seen:
        assert_all_pass(cluster, WORKER, FRONT)
    assert seen.keys() == {"udp 51820"}
    stop_serving(cluster)


def test_control_planes_span_the_sites_if_the_user_insists_and_a_far_node_finds_a_live_one(cluster):
    edit = {"pools.control.count": 2, "pools.far": {"role": "control-plane", "site": "hetzner", "count": 1}}
    assert "set `remoteControlPlane: true`" in cluster.refuses(edit)
    said = cluster.edit({**edit, "pools.far.remoteControlPlane": True}).up().text
    assert "without hetzner, every link is cut; etcd loses 1 of 3 members; ingress stops" in said
    cluster.assert_matches_file()
    assert "192.168.1.11:6443" in cluster.ssh(FRONT, "nft list table ip keelyard-endpoint")
    cluster.ssh(CONTROL, "sudo mv /etc/kubernetes/manifests/kube-apiserver.yaml /root")
    eventually(lambda: "192.168.1.11:6443" not in cluster.ssh(FRONT, "nft list table ip keelyard-endpoint"))
    assert cluster.ssh(FRONT, "curl -sk https://192.168.1.10:6443/readyz") == "ok"
    cluster.ssh(CONTROL, "sudo mv /root/kube-apiserver.yaml /etc/kubernetes/manifests")
    eventually(lambda: cluster.works("keelyard", "status"))


def test_hetzner_is_taken_away_and_nothing_of_it_stays(cluster):
    gone = dict.fromkeys(("hetzner", "pools.front", "pools.far"), GONE)
    cluster.edit({**gone, "pools.control.count": 1, "ingress.virtualIp": INGRESS}).up()
    cluster.assert_matches_file()
    assert cluster.at_hetzner() == []
    assert "keelyard" not in cluster.ssh(WORKER, "sudo sh -c 'ip link; nft list tables'")
    assert "51820" not in cluster.ssh(WORKER, "ip rule")
    assert "Hello" in cluster.page(*AT_HOME)
    cluster.assert_first_machines_untouched()
    cluster.assert_settled()
